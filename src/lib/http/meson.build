lib_sources += files(
  'event_stream.c',
  'head.c',
  'outer_proxy.c',
)
