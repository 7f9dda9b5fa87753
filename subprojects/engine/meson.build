project('engine', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')

sources = files(
  'src/admission.c',
  'src/aliases.c',
  'src/block_cache.c',
  'src/buffer.c',
  'src/client.c',
  'src/compile.c',
  'src/donation.c',
  'src/executable.c',
  'src/execute.c',
  'src/load.c',
  'src/options.c',
  'src/stages.c',
)
uses = [
  subproject('compile_options').get_variable('dep'),
  subproject('compiler').get_variable('dep'),
]
library = static_library(
  'engine',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
