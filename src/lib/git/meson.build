lib_sources += files(
  'credentials.c',
  'repository.c',
)
