supervisor_sources += files(
  'agent.c',
  'ingress.c',
  'input_pipe.c',
  'job.c',
  'journalling.c',
  'schema.c',
  'self.c',
  'sources.c',
  'supervisor.c',
  'undecided.c',
)
