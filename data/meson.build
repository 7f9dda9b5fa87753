# Installs the plugin header, the pkg-config file and the shell completion scripts.
install_data(meson.project_source_root() / 'include/nxcc/plugin.h',
  install_dir: install_dirs['include'] / 'nxcc')

# The prefix is relative to the directory of nxcc.pc, so that the installation is relocatable.
pkgconfig_dir = relative_dirs['lib'] / 'pkgconfig'
prefix = '${pcfiledir}'
foreach component : pkgconfig_dir.split('/')
  prefix = prefix / '..'
endforeach
configure_file(
  input: 'nxcc.pc.in',
  output: 'nxcc.pc',
  configuration: {
    'prefix': pkgconfig_dir.startswith('/') ? get_option('prefix') : prefix,
    'includedir': '${prefix}' / relative_dirs['include'],
    'plugindir': '${prefix}' / plugin_dir,
    'version': meson.project_version(),
  },
  install_dir: install_dirs['lib'] / 'pkgconfig',
)

install_data('nxcc.bash', rename: 'nxcc',
  install_dir: install_dirs['data'] / 'bash-completion/completions')
install_data('_nxcc', install_dir: install_dirs['data'] / 'zsh/site-functions')

if meson.can_run_host_binaries()
  custom_target(
    output: 'nxcc.1',
    command: [nxcc, '--manual=man'],
    env: {'NXCC_PLUGIN_PATH': ''},
    depends: plugins,
    capture: true,
    install: true,
    install_dir: install_dirs['man'] / 'man1',
  )
endif

# In a Python environment, AWS's own program has this name.
if get_option('neuronx_cc_symlink') and not get_option('wheel')
  install_symlink('neuronx-cc', pointing_to: 'nxcc', install_dir: get_option('bindir'))
endif
