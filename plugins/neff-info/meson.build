plugin_sources = files('json.c', 'neff_info.c', 'open.c', 'text.c')
plugin_sources += support_print_sources
plugin_deps = [subproject('hlo').get_variable('dep'), subproject('neff').get_variable('dep')]
