project('tensor', 'c', default_options: ['warning_level=2'])

includes = include_directories('include')

sources = files(
  'src/compare.c',
  'src/dtype.c',
  'src/element.c',
  'src/file_range.c',
  'src/input_order.c',
  'src/npy_header.c',
  'src/npy_read.c',
  'src/npy_write.c',
  'src/random.c',
  'src/type.c',
)
uses = [
  subproject('base').get_variable('dep'),
  dependency('jansson'),
  meson.get_compiler('c').find_library('m'),
]
library = static_library(
  'tensor',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)

# .npz and .safetensors. A separate library, so that only its callers link the zip decoders.
archive_sources = files(
  'src/archive/archive.c',
  'src/archive/keys.c',
  'src/archive/npz.c',
  'src/archive/safetensors.c',
  'src/archive/shard_index.c',
)
archive_uses = [
  dep,
  subproject('neff').get_variable('archive'),
  subproject('neff').get_variable('zip_libraries'),
]
archive_library = static_library(
  'tensor_archive',
  archive_sources,
  include_directories: [includes, include_directories('src/archive')],
  dependencies: archive_uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
  build_by_default: false,
)
archive_dep = declare_dependency(
  link_with: archive_library,
  include_directories: includes,
  dependencies: archive_uses,
)
