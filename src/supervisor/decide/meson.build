supervisor_sources += files(
  'enforcer.c',
  'history/history.c',
  'history/mark.c',
  'history/recovery.c',
  'history/store.c',
)
