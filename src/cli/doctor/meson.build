cli_sources += files(
  'doctor.c',
  'probes.c',
  'remedies.c',
  'trial.c',
)
