lib_sources += files(
  'layout.c',
  'view.c',
  'view_finish.c',
)
