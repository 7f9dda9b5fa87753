project('base', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')

sources = files(
  'src/arena.c',
  'src/file_registry.c',
  'src/error.c',
  'src/hash.c',
  'src/input.c',
  'src/lock_file.c',
  'src/machine.c',
  'src/map.c',
  'src/closest_match.c',
  'src/output.c',
  'src/permissions.c',
  'src/process/isolate.c',
  'src/process/memory.c',
  'src/process/system.c',
  'src/process/tree.c',
  'src/quantity.c',
  'src/size_text.c',
  'src/stream.c',
  'src/text.c',
  'src/output_lock.c',
  'src/url.c',
  'src/shell.c',
  'src/string_list.c',
)
uses = [dependency('libxxhash', version: '>=0.8').partial_dependency(compile_args: true)]
library = static_library(
  'base',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
