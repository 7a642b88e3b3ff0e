executable('policy-bench', 'policy_bench.c', dependencies: supervisor_dep, link_language: 'c',
  build_by_default: false)

executable('repeat', 'repeat.c', dependencies: lib_unsanitized_dep, link_args: '-static-pie',
  override_options: unsanitized, build_by_default: false)
