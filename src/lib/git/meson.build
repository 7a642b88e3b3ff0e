lib_sources += files(
  'credentials.c',
  'repository.c',
  'secret_names.c',
)
