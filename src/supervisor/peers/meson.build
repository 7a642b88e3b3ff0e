supervisor_sources += files(
  'answer_threads.c',
  'answers.c',
  'commands.c',
  'egress.c',
  'setup.c',
)
subdir('mcp')
