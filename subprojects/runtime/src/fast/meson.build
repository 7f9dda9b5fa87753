sources += files(
  'attention.c',
  'attention_mask.c',
  'concatenate.c',
  'convolution.c',
  'convolution_bands.c',
  'convolution_plan.c',
  'dot.c',
  'dot_match.c',
  'fourier.c',
  'gather.c',
  'gemm.c',
  'maps.c',
  'tiles_chains.c',
  'tiles_compile.c',
  'tiles_registers.c',
  'tiles_run.c',
  'tiles_tables.c',
)

# Only the headers are needed here: the library of their version is loaded at run time.
with_onednn = cc.has_header('oneapi/dnnl/dnnl.h', required: get_option('onednn'))
if with_onednn
  onednn_version = cc.get_define('DNNL_VERSION_MAJOR', prefix: '#include <oneapi/dnnl/dnnl.h>')
  with_onednn = get_option('onednn').require(onednn_version in ['2', '3'],
    error_message: 'nxcc supports oneDNN 2 and 3, and found version ' + onednn_version).allowed()
endif
sources += files(with_onednn ? 'onednn.c' : 'onednn_absent.c')
uses += dependency('dl')
