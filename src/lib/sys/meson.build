lib_sources += files(
  'confine.c',
  'directory.c',
  'helper.c',
  'spawn.c',
  'thread.c',
)
