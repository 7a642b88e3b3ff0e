# Each target is fuzz_<name>.c. Its seeds and regression inputs are in inputs/<name>/.
fuzz_targets = {
  'certificates': [supervisor_dep],
  'aws_scope': [gateway_dep],
  'config': [config_dep],
  'destination': [config_dep],
  'dns': [gateway_dep],
  'elf': [supervisor_dep],
  'greeting': [gateway_dep],
  'history': [policy_dep],
  'http': [gateway_dep],
  'journal': [cli_dep],
  'layout': [supervisor_dep],
  'mcp': [mcp_dep],
  'mcp_requests': [supervisor_dep],
  'operator': [cli_dep],
  'otlp': [gateway_dep, cli_dep],
  'policy': [policy_dep],
  'presets': [cli_dep],
  'project': [examiner_dep, supervisor_dep],
  'questions': [supervisor_dep],
  'records': [cli_dep],
  'reply_stream': [gateway_dep],
  'shim_request': [supervisor_dep],
  'trace': [policy_dep],
}

with_engine = get_option('libfuzzer')
engine_flags = with_engine ? ['-fsanitize=fuzzer', '-fsanitize-link-c++-runtime'] : []

foreach name, dependencies : fuzz_targets
  target = executable('fuzz-' + name, 'fuzz_' + name + '.c', 'entry.c', with_engine ? [] : 'replay.c',
    dependencies: [lib_dep, dependencies], link_args: engine_flags,
    link_language: 'c', build_by_default: false)
  if not with_engine
    test(name, target, args: meson.current_source_dir() / 'inputs' / name, suite: 'fuzz',
      timeout: 120)
  endif
endforeach
