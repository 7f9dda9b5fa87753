unit_sources = files('session.c')
unit_deps = [emulator_dep]
