lib_sources += files(
  'buffer.c',
  'error.c',
  'file.c',
  'log.c',
  'memory.c',
  'path.c',
  'random.c',
  'string_list.c',
  'text.c',
)
