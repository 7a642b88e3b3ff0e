unit_tests += {'test_enforcer': [supervisor_dep]}
