project('device', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')
uses = [subproject('hlo').get_variable('dep'), subproject('neff').get_variable('dep'), dependency('dl')]
library = static_library(
  'device',
  'src/library.c',
  'src/model.c',
  'src/signature.c',
  include_directories: includes,
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
# For device/nrt_abi.h, which needs no linking.
abi_dep = declare_dependency(include_directories: includes)
