plugin_sources = files(
  'dot.c',
  'flags.c',
  'json.c',
  'model_explorer.c',
  'page.c',
  'portable.c',
  'scope_dot.c',
  'scope_graph.c',
  'scope_selection.c',
  'show.c',
  'subgraph.c',
)
plugin_sources += support_print_sources + support_model_file_sources + support_page_sources
plugin_sources += support_compile_options_sources + support_model_report_sources
plugin_deps = [
  subproject('compile_options').get_variable('dep'),
  subproject('import').get_variable('dep'),
  subproject('neff').get_variable('dep'),
]
