project('hlo', 'c', default_options: ['c_std=gnu11', 'warning_level=2'])

sources = files(
  'src/attribute.c',
  'src/build.c',
  'src/instruction.c',
  'src/module.c',
  'src/random.c',
  'src/rewrite.c',
  'src/shape.c',
  'src/signature.c',
  'src/format/order.c',
  'src/format/reading.c',
  'src/format/replica_groups.c',
  'src/format/spellings.c',
  'src/input/read.c',
  'src/text/parse_attribute.c',
  'src/text/parse_groups.c',
  'src/text/parse_literal.c',
  'src/text/parse_module.c',
  'src/text/parse_origin.c',
  'src/text/parse_shape.c',
  'src/text/scanner.c',
  'src/text/scanner_errors.c',
  'src/verify/callee.c',
  'src/verify/collective.c',
  'src/verify/contraction.c',
  'src/verify/control.c',
  'src/verify/elementwise.c',
  'src/verify/expect.c',
  'src/verify/indexing.c',
  'src/verify/movement.c',
  'src/verify/numeric.c',
  'src/verify/reduction.c',
  'src/verify/rules.c',
  'src/verify/transfer.c',
  'src/verify/verify.c',
  'src/verify/window.c',
)

includes = include_directories('include')
uses = [subproject('tensor').get_variable('dep')]
library = static_library(
  'hlo',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
