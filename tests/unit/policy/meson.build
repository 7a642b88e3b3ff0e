unit_tests += {'test_decide': [policy_dep], 'test_outlook': [policy_dep]}
