supervisor_sources += files(
  'answers.c',
  'commands.c',
  'egress.c',
  'remote_mcp.c',
  'setup.c',
)
