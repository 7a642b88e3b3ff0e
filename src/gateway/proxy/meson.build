gateway_sources += files(
  'ask.c',
  'exchange.c',
  'http_body.c',
  'listener.c',
  'proxy.c',
  'refuse.c',
  'relay.c',
  'reply.c',
  'request_body.c',
  'spool.c',
  'stream.c',
  'upstream.c',
)
