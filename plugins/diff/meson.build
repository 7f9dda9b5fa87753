plugin_sources = files(
  'causes.c',
  'diff.c',
  'kernels.c',
  'modules.c',
  'neffs.c',
  'numbering.c',
  'pairing.c',
)
plugin_sources += support_print_sources + support_model_file_sources
plugin_deps = [subproject('import').get_variable('dep'), subproject('neff').get_variable('dep')]
