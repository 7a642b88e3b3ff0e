supervisor_sources += files(
  'alias.c',
  'inquiry.c',
  'reader.c',
  'remote.c',
  'requests.c',
  'server_log.c',
  'server_process.c',
)
