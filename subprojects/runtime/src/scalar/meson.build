sources += files('arithmetic.c', 'compile.c', 'control.c', 'dead_code.c', 'emit.c', 'interpret.c',
  'movement.c')
