unit_sources = files('property.c', 'search.c', 'mock_oracle.c')
unit_deps = [reducer_dep]
