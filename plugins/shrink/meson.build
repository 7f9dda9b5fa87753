subdir('reducer')

plugin_sources = files(
  'confirm.c',
  'dependencies.c',
  'flags.c',
  'oracle.c',
  'output.c',
  'reproducer.c',
  'shrink.c',
  'test_case.c',
  'summary.c',
  'attempt.c',
  'result_store.c',
  'redact.c',
  'ticket.c',
  'mismatch/callees.c',
  'mismatch/combination.c',
  'mismatch/host.c',
  'mismatch/isolated.c',
  'mismatch/mismatch.c',
  'mismatch/probe.c',
  'mismatch/report.c',
  'mismatch/rounding.c',
  'mismatch/search.c',
  'mismatch/subgraph.c',
)
plugin_sources += support_cache_sources + support_print_sources + support_compile_options_sources
plugin_sources += support_io_sources
plugin_deps = [
  dependency('jansson'),
  dependency('nettle'),
  reducer_dep,
  subproject('compile_options').get_variable('dep'),
  subproject('device').get_variable('dep'),
  subproject('engine').get_variable('dep'),
  subproject('import').get_variable('dep'),
  subproject('tensor').get_variable('archive_dep'),
  subproject('vendor').get_variable('dep'),
]
