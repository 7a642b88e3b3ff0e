supervisor_sources += files(
  'aliases.c',
  'box_dir.c',
  'box_socket.c',
  'record.c',
)
