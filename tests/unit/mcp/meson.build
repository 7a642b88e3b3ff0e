unit_tests += {
  'test_dialogue': [mcp_dep],
  'test_frame': [mcp_dep],
  'test_tool_types': [mcp_dep],
}
