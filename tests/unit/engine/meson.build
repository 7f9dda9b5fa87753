unit_sources = files('compile.c', 'concurrency.c', 'execute.c', 'fixture.c', 'memory.c')
# memory.c intercepts these functions, to count allocations and to make them fail.
wrap_arguments = []
foreach function : [
  'nx_alloc', 'malloc', 'calloc', 'aligned_alloc', 'posix_memalign', 'realloc', 'strdup', 'free',
]
  wrap_arguments += '-Wl,--wrap=' + function
endforeach
unit_deps = [subproject('engine').get_variable('dep'), declare_dependency(link_args: wrap_arguments)]
