supervisor_sources += files(
  'agent.c',
  'input_pipe.c',
  'job.c',
  'schema.c',
  'schema_remote.c',
  'schema_stdio.c',
  'self.c',
  'sources.c',
  'supervisor.c',
)
