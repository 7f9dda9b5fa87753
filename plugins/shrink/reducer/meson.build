# The search and its edits of a module. A library, so that the unit tests can link it.
reducer_sources = files(
  'anonymize.c',
  'axes.c',
  'axis_rules.c',
  'cut_callee.c',
  'cut_entry.c',
  'dimensions.c',
  'edit.c',
  'interface.c',
  'narrow.c',
  'order.c',
  'reducer.c',
  'resize.c',
  'search.c',
  'subset.c',
  'inlining.c',
)
reducer_dep = declare_dependency(
  link_with: static_library(
    'reducer',
    reducer_sources,
    dependencies: [support_dep, subproject('hlo').get_variable('dep')],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
  dependencies: [support_dep, subproject('hlo').get_variable('dep')],
)
