plugin_sources = files('list_operators.c')
plugin_sources += support_print_sources
plugin_deps = [dependency('jansson'), subproject('target').get_variable('dep')]
