supervisor_sources += files(
  'aliases.c',
  'box_dir.c',
  'record.c',
)
