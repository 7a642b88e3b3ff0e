lib_sources += files(
  'address.c',
  'host.c',
  'percent.c',
  'target.c',
)
