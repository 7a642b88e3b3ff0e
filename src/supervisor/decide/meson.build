supervisor_sources += files(
  'enforcer.c',
  'history/history.c',
  'history/mark.c',
  'history/pages.c',
  'history/recovery.c',
  'history/store.c',
)
