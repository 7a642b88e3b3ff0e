supervisor_sources += files(
  'config_lock.c',
  'masks.c',
  'project.c',
  'roles.c',
  'tracked.c',
)
