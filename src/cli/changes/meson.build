cli_sources += files(
  'binary_patch.c',
  'diff.c',
  'old_content.c',
  'outline.c',
  'past_run.c',
  'patch.c',
  'repositories.c',
  'restore.c',
  'runs.c',
  'summed_trees.c',
  'survey.c',
  'undo.c',
)
