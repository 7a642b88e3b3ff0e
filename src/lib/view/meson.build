lib_sources += files(
  'view.c',
  'view_finish.c',
)
