unit_sources = files('loops.c', 'table.c')
unit_deps = [subproject('target').get_variable('dep')]
