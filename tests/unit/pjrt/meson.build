unit_sources = files('execute.c', 'fixture.c', 'struct_size.c')
unit_deps = [declare_dependency(link_with: pjrt_plugin, include_directories: pjrt_includes)]
