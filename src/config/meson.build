# Runs in: the supervisor and the other verbs of `box`. The gateway uses its routes and secrets.
# Holds: box.toml and its checks. It names secrets, but keeps none.
# Distrusts: every path and program that the file names, since the workload may have written there.

config_sources = files(
  'aws_profile.c',
  'config.c',
  'destination.c',
  'disclosure.c',
  'grants.c',
  'journal.c',
  'load.c',
  'openings.c',
  'paths.c',
  'process.c',
  'process_table.c',
  'program.c',
  'protected.c',
  'reader.c',
  'route.c',
  'secret.c',
  'secret_source.c',
  'server_table.c',
  'shell_table.c',
  'target.c',
  'toml_limits.c',
  'toolchains.c',
  'variables.c',
)

# Only the headers: the distribution's pkg-config file would select the shared library.
toml_library = static_library('toml', 'toml.cpp', include_directories: source_root,
  override_options: ['cpp_eh=none', 'optimization=1', 'debug=false'])

config_dep = declare_dependency(dependencies: lib_dep,
  link_args: ['-l:libstdc++.a', '-static-libgcc'],
  link_with: [static_library('config', config_sources, dependencies: lib_dep), toml_library])
