project('emulator', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')

sources = files(
  'src/compile_flags.c',
  'src/environment.c',
  'src/journal.c',
  'src/peaks.c',
  'src/session.c',
  'src/summary.c',
  'src/summary_text.c',
  'src/topology.c',
  'src/workspace.c',
)
uses = [dependency('jansson'), dependency('nettle'), subproject('engine').get_variable('dep')]
library = static_library(
  'emulator',
  sources,
  include_directories: includes,
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
