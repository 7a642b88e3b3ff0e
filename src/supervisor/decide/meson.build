supervisor_sources += files(
  'approval_key.c',
  'approvals.c',
  'enforcer.c',
  'generation.c',
  'history/history.c',
  'history/mark.c',
  'history/pages.c',
  'history/recovery.c',
  'history/store.c',
  'metadata_service.c',
  'telling.c',
)
