supervisor_sources += files(
  'answer_threads.c',
  'answers.c',
  'commands.c',
  'doorway.c',
  'egress.c',
  'listening.c',
  'secret_program.c',
  'setup.c',
)
subdir('mcp')
