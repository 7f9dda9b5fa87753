plugin_sources = files(
  'compare.c',
  'dump.c',
  'flags.c',
  'json.c',
  'table.c',
  'text.c',
)
plugin_sources += support_io_sources + support_print_sources + support_compile_options_sources
plugin_sources += support_page_sources
plugin_deps = [
  subproject('compare').get_variable('dep'),
  subproject('engine').get_variable('dep'),
  subproject('tensor').get_variable('archive_dep'),
]
