supervisor_sources += files(
  'alias.c',
  'inquiry.c',
  'outbox.c',
  'reader.c',
  'remote.c',
  'requests.c',
  'server_log.c',
  'server_process.c',
)
