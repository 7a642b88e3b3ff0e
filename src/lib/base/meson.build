lib_sources += files(
  'base64.c',
  'buffer.c',
  'error.c',
  'file.c',
  'log.c',
  'memory.c',
  'path.c',
  'random.c',
  'string_list.c',
  'string_set.c',
  'text.c',
)
