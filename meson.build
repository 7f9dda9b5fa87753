project(
  'nxcc',
  'c',
  version: '0.2.0',
  meson_version: '>=1.0.0',
  default_options: ['warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
# clang is for the fuzzers and the linter.
minimum_versions = {'gcc': '>=16', 'clang': '>=22'}
if not cc.version().version_compare(minimum_versions.get(cc.get_id(), '<0'))
  error('nxcc is written in C23 and needs GCC 16 or later, but the C compiler is @0@ @1@.'.format(
    cc.get_id(), cc.version()), 'Set CC to a newer GCC, or install the wheel, which needs no',
    'compiler: see docs/install.md.')
endif
add_global_arguments(
  # Not c_std, because Meson 1.0 does not know this value.
  '-std=gnu23',
  '-D_GNU_SOURCE',
  '-ffunction-sections',
  '-fdata-sections',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)
# A plugin keeps only the parts of our libraries that it calls.
add_global_link_arguments('-Wl,--gc-sections', language: 'c')

# Each part's directory under the prefix. meson-python unpacks its datadir as the environment's root,
# so a wheel has all of them under that.
if get_option('wheel')
  relative_dirs = {'lib': 'lib', 'include': 'include', 'data': 'share', 'man': 'share/man'}
else
  relative_dirs = {}
  foreach part : ['lib', 'include', 'data', 'man']
    relative_dirs += {part: get_option(part + 'dir')}
  endforeach
endif
install_dirs = {}
foreach part, directory : relative_dirs
  install_dirs += {part: get_option('wheel') ? get_option('datadir') / directory : directory}
endforeach
plugin_dir = relative_dirs['lib'] / 'nxcc' / 'plugins'

public_includes = include_directories('include')
base_dep = subproject('base').get_variable('dep')
# The plugin header, for the libraries that read its flag tables.
meson.override_dependency('nxcc-api', declare_dependency(include_directories: public_includes))
flags_dep = subproject('flags').get_variable('dep')

subdir('core')
# Declared here so that it lies beside the build's plugins/ directory.
nxcc = executable('nxcc', core_main, dependencies: core_dep, install: true)
subdir('plugins')
subdir('adapters')
subdir('data')
if get_option('wheel')
  subdir('python')
endif

check_dep = dependency('check', required: get_option('tests'))
if check_dep.found()
  subdir('tests')
endif
