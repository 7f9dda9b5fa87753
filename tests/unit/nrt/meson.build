# A client of libnrt.so.1. It links the engine only to compile its NEFFs.
unit_sources = files('execution.c', 'fixture.c', 'lifecycle.c', 'queues.c', 'tensors.c')
unit_deps = [
  subproject('device').get_variable('abi_dep'),
  subproject('engine').get_variable('dep'),
  declare_dependency(link_with: nrt_library),
]
