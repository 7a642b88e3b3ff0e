unit_tests += {'test_enforcer': [supervisor_dep, mcp_dep]}
unit_tests += {'test_resolver': [supervisor_dep]}
