plugin_sources = files(
  'device_program.c',
  'outputs.c',
  'profile.c',
  'run.c',
  'summary.c',
  'summary_json.c',
  'trace.c',
)
plugin_sources += support_io_sources + support_print_sources
plugin_deps = [
  subproject('device').get_variable('dep'),
  subproject('engine').get_variable('dep'),
  subproject('tensor').get_variable('archive_dep'),
]
