# Only `nxcc emulate` puts this directory's parent on Python's path.
configure_file(
  input: 'nxcc_emulate.py',
  output: 'nxcc_emulate.py',
  copy: true,
  install_dir: adapter_install_dir / 'pjrt' / 'python' / 'jax_plugins',
)
