unit_sources = files(
  'cast.c',
  'fixture.c',
  'fuse.c',
  'golden.c',
  'loops.c',
  'lower.c',
  'optimize.c',
)
unit_deps = [subproject('compare').get_variable('dep')]
