gateway_sources += files(
  'ca.c',
  'tls_client.c',
)
