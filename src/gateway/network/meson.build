gateway_sources += files(
  'arrival.c',
  'dns.c',
  'greeting.c',
  'ingress.c',
  'names.c',
  'opaque.c',
  'pump.c',
)
