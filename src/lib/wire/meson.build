lib_sources += files(
  'gateway.c',
  'launcher.c',
  'loopback.c',
  'mcp.c',
  'message.c',
  'program.c',
  'run_limits.c',
)
