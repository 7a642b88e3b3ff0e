cli_sources += files(
  'agents.c',
  'config_text.c',
  'git.c',
  'init.c',
  'model.c',
  'plan.c',
  'policy_text.c',
  'survey.c',
  'tools.c',
  'verb.c',
)
