# A target is NAME.c, which defines LLVMFuzzerTestOneInput(), and small inputs in cases/NAME/. Every
# test run replays those inputs. `tests/fuzz/run NAME` generates new inputs with libFuzzer.
fuzz_targets = [{'name': 'failure', 'deps': failure_dep}, {'name': 'flags', 'deps': flags_dep}]

if 'check' in get_option('plugins') or 'compile' in get_option('plugins')
  hlo_dep = subproject('import').get_variable('dep')
  fuzz_targets += [
    {'name': 'hlo_binary', 'sources': files('round_trip.c'), 'deps': hlo_dep},
    {'name': 'hlo_text', 'sources': files('round_trip.c'), 'deps': hlo_dep},
    {'name': 'hlo_textproto', 'sources': files('round_trip.c'), 'deps': hlo_dep},
    {'name': 'stablehlo_bytecode', 'sources': files('round_trip.c'), 'deps': hlo_dep},
    {'name': 'stablehlo_text', 'sources': files('round_trip.c'), 'deps': hlo_dep},
    {'name': 'compile_options', 'deps': subproject('compile_options').get_variable('dep')},
  ]
endif

if 'compile' in get_option('plugins')
  fuzz_targets += {'name': 'launcher', 'deps': subproject('vendor').get_variable('dep')}
  fuzz_targets += {'name': 'cache_key', 'deps': subproject('vendor').get_variable('dep')}
  fuzz_targets += {
    'name': 'execute',
    'libfuzzer_sources': files('execute_mutator.c'),
    'deps': [hlo_dep, subproject('compiler').get_variable('dep'), subproject('target').get_variable('dep')],
  }
endif

if 'emulate' in get_option('plugins')
  fuzz_targets += {'name': 'emulator_environment', 'deps': emulator_dep}
  fuzz_targets += {
    'name': 'pjrt_options',
    'sources': pjrt_options_source,
    'deps': [subproject('hlo').get_variable('dep'), declare_dependency(include_directories: pjrt_includes)],
  }
endif

if 'run' in get_option('plugins')
  fuzz_targets += [
    {'name': 'tensor_archive', 'deps': subproject('tensor').get_variable('archive_dep')},
    {'name': 'input_order', 'deps': subproject('tensor').get_variable('dep')},
    {'name': 'neff', 'deps': subproject('neff').get_variable('dep')},
    {'name': 'npy', 'deps': subproject('tensor').get_variable('dep')},
  ]
endif

if 'shrink' in get_option('plugins')
  fuzz_targets += {'name': 'redact', 'sources': files('../../plugins/shrink/redact.c'), 'deps': support_dep}
endif

# `libfuzzer_sources` are source files that link only with libFuzzer, such as a custom mutator.
foreach target : fuzz_targets
  name = target['name']
  sources = [files(name + '.c'), target.get('sources', [])]
  if get_option('libfuzzer')
    executable('fuzz-' + name, sources, target.get('libfuzzer_sources', []),
      dependencies: target['deps'], link_args: '-fsanitize=fuzzer')
  else
    replay = executable('replay-' + name, sources, 'replay.c',
      dependencies: [base_dep, target['deps']])
    test(name, replay, args: meson.current_source_dir() / 'cases' / name, suite: 'fuzz',
      timeout: 600)
  endif
endforeach
