supervisor_sources += files(
  'aliases.c',
  'box_dir.c',
  'directory.c',
  'record.c',
)
