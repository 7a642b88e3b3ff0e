# Small static programs that the end-to-end tests run inside a box.
test_program_names = [
  'rewrite_arguments',
  'raw_files',
  'probe',
  'race_exec',
  'lend_sockets',
  'crowd',
  'withhold',
  'impatient',
]
foreach name : test_program_names
  test_program = executable(name, name + '.c', dependencies: lib_unsanitized_dep,
    link_args: '-static-pie', override_options: unsanitized)
endforeach

# This one runs outside any box, and is sanitized with the rest.
executable('policy_driver', 'policy_driver.c', dependencies: [supervisor_dep, jansson], link_language: 'c')

executable('aws_scope', 'aws_scope.c', dependencies: gateway_dep, link_language: 'c')

executable('call_table', 'call_table.c', seccomp_table_sources, include_directories: source_root,
  dependencies: libseccomp, override_options: unsanitized)

foreach name : ['shifted_clock', 'held_result']
  shared_module(name, name + '.c', name_prefix: '', override_options: unsanitized)
endforeach

executable('interrupted', 'interrupted.c', override_options: unsanitized)

executable('contained', 'contained.c', dependencies: libseccomp, override_options: unsanitized)
