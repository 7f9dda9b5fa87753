support_library = static_library(
  'support',
  'command.c',
  'files.c',
  'generated_files.c',
  include_directories: public_includes,
  dependencies: base_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
support_dep = declare_dependency(
  link_with: support_library,
  include_directories: [public_includes, include_directories('..')],
  dependencies: base_dep,
)
# A plugin adds this to its own sources, so that the others need no jansson.
support_print_sources = files('print.c')
# Likewise for the compile_options library.
support_compile_options_sources = files('compile_options.c')
# And for the cache library.
support_cache_sources = files('cache.c')
# And for reading a file that is either a model or a NEFF.
support_model_file_sources = files('model_file.c')
# And for a model's findings and costs. It needs the compile_options library.
support_model_report_sources = files('model_report.c', 'model_report_json.c')
# And for GitHub annotations and SARIF.
support_annotation_sources = files('annotations.c', 'sarif.c')
# And for a report as an HTML page.
support_page_sources = files('page/page.c')
# And for binding inputs and expected outputs. It needs the engine and tensor's archive_dep.
support_io_sources = files(
  'io/binding.c',
  'io/expect.c',
  'io/input_flags.c',
  'io/inputs.c',
  'io/io_json.c',
  'io/io_specs.c',
  'io/save_inputs.c',
  'io/supplied_arrays.c',
)
