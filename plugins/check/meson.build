plugin_sources = files(
  'check.c',
  'flags.c',
  'policy.c', 'profile.c',
  'ranks.c',
  'text.c',
)
plugin_sources += support_print_sources + support_compile_options_sources
plugin_sources += support_model_report_sources + support_annotation_sources
plugin_deps = [
  subproject('compile_options').get_variable('dep'),
  subproject('import').get_variable('dep'),
]
