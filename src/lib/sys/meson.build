lib_sources += files(
  'confine.c',
  'connections.c',
  'directory.c',
  'helper.c',
  'script.c',
  'spawn.c',
  'thread.c',
)
