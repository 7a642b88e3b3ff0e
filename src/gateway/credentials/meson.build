gateway_sources += files(
  'base64.c',
  'credential.c',
  'credsd.c',
  'scrub.c',
  'sigv4.c',
)
