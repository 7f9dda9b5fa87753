plugin_sources = files(
  'cache.c',
  'explain.c',
  'maintenance.c',
  'scan.c',
)
plugin_sources += support_cache_sources + support_print_sources + support_compile_options_sources
plugin_deps = [subproject('vendor').get_variable('dep')]
