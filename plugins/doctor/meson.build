plugin_sources = files('doctor.c', 'installation.c', 'vendor.c')
plugin_sources += support_cache_sources + support_print_sources
plugin_deps = [
  dependency('jansson'),
  subproject('runtime').get_variable('dep'),
  subproject('vendor').get_variable('dep'),
]
