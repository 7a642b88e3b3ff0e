lib_sources += files(
  'scan.c',
)
