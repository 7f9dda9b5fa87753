# Each directory here is one Check program. Its meson.build sets unit_sources and unit_deps.
# Each value lists the plugins that use the library; the suite is built only if one of them is
# enabled, or if the list is empty.
unit_suites = {
  'base': [],
  'cache': ['cache', 'compile'],
  'core': [],
  'flags': [],
  'tensor': ['compile', 'run'],
  'hlo_io': ['check', 'compile'],
  'hlo_verify': ['check', 'compile', 'run'],
  'neff': ['compile', 'neff-info', 'run'],
  'nrt': ['emulate'],
  'pjrt': ['emulate'],
  'reference': ['compile'],
  'runtime': ['compile', 'run'],
  'compiler': ['compile'],
  'emulator': ['emulate'],
  'engine': ['compile', 'run'],
  'compile_options': ['check', 'compile'],
  'shrink': ['shrink'],
  'target': ['check', 'compile'],
}

foreach suite_name, dependent_plugins : unit_suites
  is_enabled = dependent_plugins.length() == 0
  foreach plugin_name : dependent_plugins
    is_enabled = is_enabled or plugin_name in get_option('plugins')
  endforeach
  if is_enabled
    subdir(suite_name)
    program = executable('unit-' + suite_name, 'main.c', unit_sources,
      dependencies: [check_dep, base_dep, unit_deps])
    suites = suite_name in ['engine', 'nrt'] ? ['unit', 'threads'] : ['unit']
    test(suite_name, program, suite: suites, timeout: 600)
  endif
endforeach
