supervisor_sources += files(
  'config_lock.c',
  'drafts.c',
  'masks.c',
  'new_repository.c',
  'project.c',
  'roles.c',
  'tracked.c',
)
