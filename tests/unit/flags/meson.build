unit_sources = files(
  'complete.c',
  'fixture.c',
  'grammar.c',
  'help.c',
  'manual.c',
  'split.c',
  'unknown.c',
)
unit_deps = [flags_dep]
