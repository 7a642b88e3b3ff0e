gateway_sources += files(
  'aws_scope.c',
  'credential.c',
  'credsd.c',
  'scrub.c',
  'sigv4.c',
  'vault.c',
)
