cli_sources += files(
  'allow.c',
  'allowance.c',
  'client.c',
  'list.c',
  'permit.c',
  'policy_file.c',
  'port.c',
  'reload.c',
  'shell.c',
  'watch.c',
  'watch_json.c',
  'watch_screen.c',
)
