pjrt_includes = include_directories('.')
pjrt_options_source = files('compile_options.c')
pjrt_plugin = shared_library(
  'nxcc_pjrt',
  'analysis.c',
  'api.c',
  'arguments.c',
  'buffer.c',
  'callback.c',
  'client.c',
  'compile.c',
  pjrt_options_source,
  'constants.c',
  'error.c',
  'executable.c',
  'execute.c',
  'signature.c',
  'storage.c',
  'tokens.c',
  'transfer.c',
  'types.c',
  c_args: '-DNXCC_VERSION="@0@"'.format(meson.project_version()),
  dependencies: emulator_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: adapter_install_dir / 'pjrt',
)
subdir('python/jax_plugins')
