supervisor_sources += files(
  'desk.c',
  'feed.c',
  'protocol.c',
  'reload.c',
)
