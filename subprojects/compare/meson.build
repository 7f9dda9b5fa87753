project('compare', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')

sources = files(
  'src/constants.c',
  'src/device.c',
  'src/dump.c',
  'src/explain.c',
  'src/graph.c',
  'src/locate.c',
  'src/non_finite.c',
  'src/outputs.c',
  'src/probes.c',
  'src/range.c',
  'src/recording.c',
  'src/session.c',
  'src/suggest.c',
  'src/table.c',
  'src/trace.c',
  'src/variant.c',
)
uses = [subproject('compiler').get_variable('dep')]
library = static_library(
  'compare',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
