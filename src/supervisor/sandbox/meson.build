supervisor_sources += files(
  'decided_trees.c',
  'elf_needs.c',
  'environment_view.c',
  'host_path.c',
  'libraries.c',
  'process_view.c',
  'sandbox.c',
  'spares.c',
  'system_view.c',
)
