unit_tests += {
  'test_filter': [seccomp_dep, libseccomp, declare_dependency(sources: seccomp_table_sources)],
}
