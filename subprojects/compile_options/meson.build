project('compile_options', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')

sources = files(
  'src/input_paths.c',
  'src/jobs.c',
  'src/option_strings.c',
  'src/parse.c',
  'src/plan.c',
  'src/precision.c',
  'src/record.c',
  'src/release.c',
  'src/rules.c',
  'src/settings.c',
  'src/resolve.c',
  'src/table.c',
)
uses = [
  subproject('flags').get_variable('dep'),
  subproject('target').get_variable('dep'),
  dependency('jansson'),
]
library = static_library(
  'compile_options',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
