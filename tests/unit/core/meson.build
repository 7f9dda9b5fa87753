unit_sources = files('classify.c', 'path_journal.c', 'memory.c')
unit_deps = [core_dep]
