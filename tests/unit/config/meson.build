unit_tests += {'test_destination': [config_dep]}
