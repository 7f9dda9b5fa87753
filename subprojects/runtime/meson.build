project('runtime', 'c', default_options: ['warning_level=2'])

# Nothing reads errno or the FPU's flags after arithmetic, and keeping them stops loops vectorising.
add_project_arguments('-fno-math-errno', '-fno-trapping-math', language: 'c')
# `omp simd` is a hint here: some of its loops call libm, and clang would warn that they stay scalar.
cc = meson.get_compiler('c')
if cc.get_id() == 'clang'
  add_project_arguments('-Wno-pass-failed', language: 'c')
endif

sources = files(
  'src/machine.c',
  'src/parallel.c',
  'src/plan/buffers.c',
  'src/plan/coloring.c',
  'src/plan/linear_scan.c',
  'src/plan/plan.c',
  'src/ranks/check.c',
  'src/ranks/scheduler.c',
  'src/ranks/exchange.c',
  'src/ranks/reduction.c',
  'src/ranks/region.c',
  'src/run/callback.c',
  'src/run/control_flow.c',
  'src/run/dispatch.c',
  'src/run/execute.c',
  'src/run/program.c',
  'src/run/routine.c',
)
subdir('src/reference')
subdir('src/scalar')

includes = include_directories('include')
own_includes = include_directories('src')
simd_loops = declare_dependency(compile_args: '-fopenmp-simd')
uses = [simd_loops, subproject('hlo').get_variable('dep'), dependency('threads')]
defines = []
subdir('src/fast')
subdir('src/vector')

library = static_library(
  'runtime',
  sources,
  c_args: defines,
  include_directories: [includes, own_includes],
  link_with: vector_libraries,
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
