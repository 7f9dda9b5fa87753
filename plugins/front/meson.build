plugin_sources = files('front.c')
plugin_sources += support_print_sources
plugin_deps = [dependency('jansson')]
