supervisor_sources += files(
  'elf_needs.c',
  'environment_view.c',
  'host_sockets.c',
  'launcher.c',
  'libraries.c',
  'process_view.c',
  'sandbox.c',
  'spares.c',
  'system_view.c',
  'trust.c',
  'trust_formats.c',
)
