project('neff', 'c', default_options: ['warning_level=2'])

sources = files(
  'src/contents.c',
  'src/extract.c',
  'src/hash.c',
  'src/header.c',
  'src/host_read.c',
  'src/host_write.c',
  'src/index.c',
  'src/json.c',
  'src/names.c',
  'src/pack.c',
  'src/payload.c',
  'src/unpack.c',
)

# The shared libarchive loads a dozen libraries, which takes as long as a whole small compile. Its
# tar code needs only libc, and its zip code a few more, so those alone are linked in where the
# static library allows it.
cc = meson.get_compiler('c')
archive = dependency('libarchive')
in_parts = ['-Wl,--gc-sections', '-Wl,--exclude-libs,libarchive.a']
user = '''#include <archive.h>
int use(struct archive *a) {
  return archive_read_support_format_tar(a) + archive_write_set_format_ustar(a) +
         archive_write_set_format_pax_restricted(a) + archive_write_header(a, 0) +
         archive_read_support_format_zip_seekable(a);
}'''
static_archive = cc.find_library('archive', static: true, required: false)
parts = [archive.partial_dependency(compile_args: true, includes: true), static_archive]
# Only what reads zip files links these.
zip_libraries = []
foreach name : ['bz2', 'lzma', 'nettle', 'z', 'zstd']
  zip_libraries += cc.find_library(name, required: false)
endforeach
if static_archive.found() and cc.links(
  user,
  args: ['-shared', '-fPIC', '-Wl,--no-undefined'] + in_parts,
  dependencies: [parts, zip_libraries],
  name: 'the tar and zip code of libarchive alone',
)
  archive = declare_dependency(dependencies: parts, link_args: in_parts)
endif

includes = include_directories('include')
uses = [
  subproject('base').get_variable('dep'),
  archive,
  dependency('jansson'),
  dependency('nettle'),
  dependency('zlib'),
]
library = static_library(
  'neff',
  sources,
  include_directories: [includes, include_directories('src')],
  dependencies: uses,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
dep = declare_dependency(link_with: library, include_directories: includes, dependencies: uses)
# For neff/kind.h, which needs no linking.
headers_dep = declare_dependency(include_directories: includes)
