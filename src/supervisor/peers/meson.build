supervisor_sources += files(
  'answer_threads.c',
  'answers.c',
  'commands.c',
  'egress.c',
  'remote_mcp.c',
  'setup.c',
)
