# The libraries through which frameworks reach the virtual NeuronCores of `nxcc emulate`.
#
# Each adapter's directory declares its own targets, with emulator_dep, and installs them in
# adapter_install_dir / NAME. So lib/nxcc/adapters/ has the same layout as the build directory's
# adapters/: pjrt/libnxcc_pjrt.so and nrt/libnrt.so.1.
if not get_option('plugins').contains('run') and not get_option('plugins').contains('emulate')
  subdir_done()
endif
emulator_dep = subproject('emulator').get_variable('dep')
adapter_install_dir = install_dirs['lib'] / 'nxcc' / 'adapters'

# The adapters of frameworks are part of the emulate plugin.
if get_option('plugins').contains('emulate')
  subdir('nrt')
  subdir('pjrt')
endif

# The Python module uses this library to call a program, and to start an emulation.
subdir('python')
