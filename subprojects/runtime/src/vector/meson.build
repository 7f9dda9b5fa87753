sources += files('select_isa.c')

instruction_sets = {'portable': []}
libmvec = cc.find_library('mvec', required: false)
with_libmvec = false
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma', '-mf16c']
  avx512 = ['-mavx512f', '-mavx512vl', '-mavx512bw', '-mavx512dq', '-mprefer-vector-width=512']
  instruction_sets += {'avx2': avx2, 'avx512': avx2 + avx512}
  # For the tests: the 16-float vectors of AVX-512, compiled to AVX2 instructions.
  if get_option('tests').allowed()
    instruction_sets += {'avx512_emulated': avx2 + ['-DRT_EMULATED', '-Wno-psabi']}
    defines += '-DRT_EMULATES_AVX512'
  endif
  with_libmvec = libmvec.found() and cc.get_id() == 'gcc' and cc.has_function('_ZGVdN8v_sinf',
    dependencies: libmvec)
endif
if with_libmvec
  uses += libmvec
endif

# Unrolling speeds up the short elementwise loops, and slows the matrix ones.
# A chain must round exactly like its separate maps, so FMA contraction is disabled for it.
kernels = {'chain': ['-ffp-contract=off'], 'folds': [], 'fourier': [],
  'maps': ['-funroll-loops'], 'matrix': [], 'patches': [], 'row': []}
common = ['-ffp-contract=fast', '-DRT_HAVE_LIBMVEC=@0@'.format(with_libmvec.to_int())]
# Otherwise GCC 13 and later omit FMA in some accumulations, and results depend on the tile.
common += cc.get_id() == 'gcc' ? ['--param=avoid-fma-max-bits=0'] : []
vector_libraries = []
foreach isa, isa_flags : instruction_sets
  foreach name, kernel_flags : kernels
    vector_libraries += static_library(
      name + '-' + isa,
      name + '.c',
      c_args: [common, isa_flags, kernel_flags, '-DRT_ISA=' + isa],
      override_options: ['optimization=3'],
      include_directories: own_includes,
      dependencies: uses,
      gnu_symbol_visibility: 'hidden',
      pic: true,
    )
  endforeach
endforeach
