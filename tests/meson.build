subdir('unit')
subdir('fuzz')
subdir('plugins')

if 'emulate' in get_option('plugins')
  executable(
    'bench-nrt',
    'bench/nrt.c',
    dependencies: [subproject('device').get_variable('abi_dep'), subproject('engine').get_variable('dep')],
    link_with: nrt_library,
    build_by_default: false,
  )
endif
