unit_sources = files('options.c')
unit_deps = [subproject('compile_options').get_variable('dep')]
