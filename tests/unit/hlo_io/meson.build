unit_sources = files(
  'binary.c',
  'other_formats.c',
  'limits.c',
  'round_trip.c',
  'support.c',
  'text.c',
  'text_errors.c',
  'unknown.c',
)
unit_deps = [
  subproject('import').get_variable('dep'),
  declare_dependency(compile_args: '-DTESTS_DIR="@0@"'.format(meson.project_source_root() / 'tests')),
]
