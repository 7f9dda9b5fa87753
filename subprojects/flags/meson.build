project('flags', 'c', default_options: ['warning_level=2'])

sources = files(
  'src/complete.c',
  'src/describe.c',
  'src/driver.c',
  'src/help.c',
  'src/manual.c',
  'src/parse.c',
  'src/pass.c',
  'src/setting.c',
  'src/unknown_flags.c',
  'src/table.c',
  'src/argument.c',
)

includes = include_directories('include')
uses = [subproject('base').get_variable('dep'), dependency('nxcc-api')]
library = static_library(
  'flags',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
