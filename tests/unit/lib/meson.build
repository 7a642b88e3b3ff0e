unit_tests += {
  'test_base': [],
  'test_script': [],
  'test_view': [],
}
