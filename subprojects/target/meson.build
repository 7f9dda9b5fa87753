project('target', 'c', default_options: ['warning_level=2'])

sources = files(
  'src/collectives.c',
  'src/cost.c',
  'src/donation.c',
  'src/findings.c',
  'src/flops.c',
  'src/instructions.c',
  'src/kernel_config.c',
  'src/loop.c',
  'src/memory.c',
  'src/operators.c',
  'src/profile/fusion.c',
  'src/profile/partition.c',
  'src/profile/peak.c',
  'src/profile/profile.c',
  'src/profile/roofline.c',
  'src/profile/schedule.c',
  'src/profile/scopes.c',
  'src/rules/catalog.c',
  'src/rules/config.c',
  'src/rules/custom_call.c',
  'src/rules/framework.c',
  'src/rules/groups.c',
  'src/rules/instruction_limit.c',
  'src/rules/kernel.c',
  'src/rules/microscaling.c',
  'src/rules/operations.c',
  'src/rules/known_issues.c',
  'src/rules/size.c',
  'src/rules/types.c',
  'src/rules/wrong_results.c',
  'src/shard_sizes.c',
  'src/target.c',
  'src/usage.c',
)

includes = include_directories('include')
uses = [
  subproject('hlo').get_variable('dep'),
  dependency('jansson'),
  dependency('nettle'),
  meson.get_compiler('c').find_library('m'),
]
library = static_library(
  'target',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
