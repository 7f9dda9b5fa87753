plugin_sources = files(
  'cached.c',
  'compile.c',
  'dry_run.c',
  'emulation.c',
  'failure_site.c',
  'fault.c',
  'findings.c',
  'jobs_back.c',
  'jobs_front.c',
  'jobs_golden.c',
  'metrics.c',
  'options.c',
  'paths.c',
  'pipeline.c',
  'progress.c',
  'state.c',
  'vendor.c',
  'vendor_failure.c',
  'vendor_watch.c',
  'workdir.c',
)
plugin_sources += support_cache_sources + support_print_sources + support_compile_options_sources
plugin_deps = [
  dependency('jansson'),
  dependency('nettle'),
  subproject('emulator').get_variable('dep'),
  subproject('vendor').get_variable('dep'),
]
