unit_tests += {
  'test_dialogue': [supervisor_dep],
  'test_frame': [supervisor_dep],
  'test_tool_types': [supervisor_dep],
}
