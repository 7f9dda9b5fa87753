unit_sources = files('host.c')
unit_deps = [subproject('neff').get_variable('dep')]
