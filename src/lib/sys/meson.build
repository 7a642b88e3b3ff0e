lib_sources += files(
  'confine.c',
  'helper.c',
  'spawn.c',
  'thread.c',
)
