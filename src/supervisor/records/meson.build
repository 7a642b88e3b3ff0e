supervisor_sources += files(
  'attributes.c',
  'collector_sink.c',
  'describe.c',
  'file_sink.c',
  'open.c',
  'record.c',
  'redact.c',
  'relay.c',
  'target.c',
  'telemetry.c',
  'trace.c',
)
