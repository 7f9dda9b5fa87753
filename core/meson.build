# Each shared library adds about 0.2 ms twice per run, so static libraries are preferred.
uv_dep = dependency('libuv', version: '>=1.40')
jansson_dep = dependency('jansson')
nettle_dep = dependency('nettle', version: ['>=3.6', '<4'])
failure_dep = subproject('vendor').get_variable('failure_dep')
core_deps = [base_dep, failure_dep, flags_dep, dependency('threads'), dependency('dl')]
archive_names = {'libuv': ['uv_a', 'uv'], 'jansson': ['jansson'], 'nettle': ['nettle']}
foreach shared_dep : [uv_dep, jansson_dep, nettle_dep]
  selected_dep = shared_dep
  foreach name : archive_names[shared_dep.name()]
    archive = cc.find_library(name, static: true, required: false)
    if archive.found()
      selected_dep = [archive, shared_dep.partial_dependency(compile_args: true)]
      break
    endif
  endforeach
  core_deps += selected_dep
endforeach
cc.has_header('uthash.h', required: true)

# The relative path from bindir to plugin_dir, so that the installation is relocatable.
bindir_parts = (get_option('prefix') / get_option('bindir')).strip('/').split('/')
plugin_dir_parts = (get_option('prefix') / plugin_dir).strip('/').split('/')
common_part_count = 0
foreach part : bindir_parts
  if part != plugin_dir_parts.get(common_part_count, '')
    break
  endif
  common_part_count += 1
endforeach
relative_parts = []
foreach i : range(common_part_count, bindir_parts.length())
  relative_parts += '..'
endforeach
foreach i : range(common_part_count, plugin_dir_parts.length())
  relative_parts += plugin_dir_parts[i]
endforeach

core_config = configuration_data()
core_config.set_quoted('NXCC_VERSION', meson.project_version())
core_config.set_quoted('NXCC_PLUGINS_FROM_BINDIR', '/'.join(relative_parts))
configure_file(output: 'config.h', configuration: core_config)

core_sources = files(
  'builtins.c',
  'catalog.c',
  'common/classify.c',
  'common/elf_note.c',
  'common/file_type.c',
  'common/invocation.c',
  'common/json.c',
  'common/path_journal.c',
  'common/log.c',
  'common/driver_files.c',
  'common/shared_state.c',
  'common/terminal.c',
  'common/vendor.c',
  'diagnosis/finalize.c',
  'diagnosis/diagnosis.c',
  'diagnosis/digest.c',
  'diagnosis/findings.c',
  'diagnosis/library.c',
  'diagnosis/replay.c',
  'diagnosis/report.c',
  'diagnosis/reproducer.c',
  'diagnosis/trace.c',
  'dispatch.c',
  'listing.c',
  'registry/loader.c',
  'registry/probe.c',
  'registry/registry.c',
  'passthrough.c',
  'supervisor/progress.c',
  'supervisor/supervisor.c',
  'version.c',
  'worker/fault.c',
  'worker/files.c',
  'worker/foreground.c',
  'worker/host.c',
  'worker/watchdog.c',
  'worker/launch.c',
  'worker/threads.c',
  'worker/tool.c',
  'worker/worker.c',
)

# libdw is loaded only after a crash, so the build uses only its headers.
libdw_dep = dependency('libdw', required: get_option('libdw'))
core_sources += files(
  libdw_dep.found() ? 'diagnosis/symbols_libdw.c' : 'diagnosis/symbols_none.c',
)
core_deps += libdw_dep.partial_dependency(compile_args: true)

core_includes = [public_includes, include_directories('.')]
core_library = static_library(
  'core',
  core_sources,
  include_directories: core_includes,
  dependencies: core_deps,
  gnu_symbol_visibility: 'hidden',
)
core_dep = declare_dependency(
  link_with: core_library,
  include_directories: core_includes,
  dependencies: core_deps,
  # A static unwinder would make a wheel depend on the glibc version of the build machine.
  link_args: get_option('wheel') ? [] : '-static-libgcc',
)
core_main = files('main.c')
