unit_tests += {
  'test_codec': [gateway_dep, supervisor_dep, jansson],
  'test_reader': [cli_dep],
  'test_records': [cli_dep, jansson],
  'test_target': [cli_dep],
}
