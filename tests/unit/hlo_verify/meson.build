unit_sources = files('accepted.c', 'example.c', 'rejected.c', 'structure.c')
unit_deps = [subproject('hlo').get_variable('dep')]
