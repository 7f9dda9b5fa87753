project('nxcc-count', 'c')

nxcc = dependency('nxcc')
shared_module(
  'count',
  'count.c',
  name_prefix: '',
  dependencies: nxcc,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: nxcc.get_variable('plugindir').replace('\\ ', ' '),
)
