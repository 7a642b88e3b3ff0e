unit_tests += {'test_destination': [config_dep], 'test_script': [config_dep]}
