seccomp_table_sources = files('calls.c', 'guards.c')

filter_compiler = executable('compile-filters', seccomp_table_sources,
  dependencies: filter_compiler_dep, override_options: unsanitized)
filters = custom_target('filters', output: 'filters.c', command: filter_compiler, capture: true)

seccomp_dep = declare_dependency(include_directories: source_root,
  link_with: static_library('seccomp-filters', filters, include_directories: source_root,
    override_options: unsanitized))
