plugin_sources = files(
  'attempt.c',
  'batch.c',
  'entries.c',
  'graph.c',
  'key.c',
  'line.c',
  'local.c',
  'lock.c',
  'plan.c',
  'queue.c',
  'record.c',
  'slurm.c',
  'slurm_commands.c',
  'slurm_script.c',
  'summary.c',
  'temporary.c',
)
plugin_sources += support_cache_sources + support_print_sources + support_compile_options_sources
plugin_deps = [
  cc.find_library('m'),
  subproject('compile_options').get_variable('dep'),
  subproject('import').get_variable('dep'),
  subproject('vendor').get_variable('dep'),
]
