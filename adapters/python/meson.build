# A module, because the interpreter that loads it defines the symbols of cpython.h.
python_bridge = shared_module(
  'nxcc_python',
  'bridge.c',
  'emulation.c',
  'interrupt.c',
  'program.c',
  dependencies: [emulator_dep, subproject('tensor').get_variable('archive_dep')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: adapter_install_dir / 'python',
)
