unit_tests += {'test_outlook': [policy_dep]}
