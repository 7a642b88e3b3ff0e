gateway_sources += files(
  'exporter.c',
  'payload.c',
  'receiver.c',
  'retry_after.c',
)
