unit_tests += {
  'test_base': [],
  'test_view': [],
}
