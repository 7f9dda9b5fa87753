plugin_sources = files('emulate.c', 'flags.c', 'report.c') + support_compile_options_sources
plugin_sources += support_print_sources + support_annotation_sources + support_page_sources
plugin_deps = [subproject('emulator').get_variable('dep')]
