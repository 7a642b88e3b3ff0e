lib_sources += files(
  'helper.c',
  'spawn.c',
  'thread.c',
)
