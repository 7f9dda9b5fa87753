unit_sources = files('gemm.c', 'plan.c', 'vector.c')
unit_deps = [
  subproject('compiler').get_variable('dep'),
  declare_dependency(include_directories: subproject('runtime').get_variable('own_includes')),
]
