unit_sources = files('conversions.c', 'examples.c')
unit_deps = [
  subproject('runtime').get_variable('dep'),
  declare_dependency(include_directories: subproject('runtime').get_variable('own_includes')),
]
