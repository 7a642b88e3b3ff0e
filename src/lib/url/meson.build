lib_sources += files(
  'address.c',
  'percent.c',
  'request_target.c',
  'url.c',
)
