# These plugins crash on purpose, so sanitizers are disabled and debug info is always enabled.
test_plugin_options = {
  'name_prefix': '',
  'include_directories': public_includes,
  'override_options': ['b_sanitize=none', 'b_lundef=false', 'debug=true', 'optimization=1'],
}

shared_module(
  'trial',
  'trial.c',
  'crashes.c',
  dependencies: [dependency('threads'), dependency('openmp', required: false)],
  kwargs: test_plugin_options,
)

# Each plugin is a variant of minimal.c, selected by its preprocessor definitions.
foreach name, defines : {
  'noop': [],
  'numbered': ['-DNAME_OF_FILE'],
  'crashes': ['-DWHILE_LOADING=signal(SIGSEGV, SIG_DFL); raise(SIGSEGV)'],
  'exits': ['-DWHILE_LOADING=exit(0)'],
  'hangs': ['-DWHILE_LOADING=pause()'],
  'prints': ['-DNAME="prints"', '-DWHILE_LOADING=dprintf(1, "noise"); dprintf(2, "noise")'],
  'unresolved': ['-DUNRESOLVED'],
  'no-entry': ['-Drun_command=misspelled'],
  'empty-name': ['-DNAME=""'],
  'null-name': ['-DNAME=NULL'],
  'long-name': ['-DNAME="@0@@0@@0@@0@@0@"'.format('thirteen-long')],
  'reserved-name': ['-DNAME="plugins"'],
  'control-name': ['-DCONTROL_NAME'],
  'newer-abi': ['-DOWN_ABI=99'],
}
  shared_module(name, 'minimal.c', c_args: defines, kwargs: test_plugin_options)
endforeach

shared_module('each', '../../examples/tools/each.c', kwargs: test_plugin_options)
