unit_sources = files('key.c')
unit_deps = [subproject('vendor').get_variable('dep')]
