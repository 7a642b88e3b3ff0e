# Runs in: box-launcher, and the PID 1 that it forks for each sandbox. reaper.c runs in
#   box-reaper, the parent of a secret source's program, outside every sandbox.
# Holds: every capability in the box's user namespace, and no secret. It sets up namespaces, mounts,
#   Landlock and seccomp. box-reaper holds the user's whole account, as its program does, and never
#   reads what that prints.
# Distrusts: the programs that it starts. It takes orders from the supervisor alone.

subdir('seccomp')

launcher_sources = files(
  'confine.c',
  'landlock.c',
  'main.c',
  'mounts.c',
  'namespaces.c',
  'network.c',
  'pid1.c',
  'process_limit.c',
  'scratch.c',
  'traced/backend.c',
  'traced/errands.c',
  'traced/foreground.c',
  'traced/keeper.c',
  'traced/privacy.c',
  'traced/restarts.c',
  'traced/stage.c',
  'traced/targets.c',
)

executable('box-launcher', launcher_sources, dependencies: [lib_unsanitized_dep, seccomp_dep],
  link_args: '-static-pie', override_options: unsanitized, install: true, install_dir: helper_dir)

executable('box-reaper', 'reaper.c', dependencies: lib_unsanitized_dep,
  link_args: '-static-pie', override_options: unsanitized, install: true, install_dir: helper_dir)
