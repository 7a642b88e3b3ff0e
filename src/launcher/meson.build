subdir('seccomp')

launcher_sources = files(
  'confine.c',
  'environment.c',
  'landlock.c',
  'main.c',
  'mounts.c',
  'network.c',
  'pid1.c',
  'process_limit.c',
  'scratch.c',
)

executable('box-launcher', launcher_sources, dependencies: [lib_unsanitized_dep, seccomp_dep],
  link_args: '-static-pie', override_options: unsanitized, install: true, install_dir: helper_dir)
