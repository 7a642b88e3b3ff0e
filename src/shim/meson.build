# Runs in: the sandboxes, as the aliases, the stand-ins for tools and the preloaded libraries.
# Holds: nothing that the workload does not.
# Distrusts: nobody. The workload can change or bypass it, so the supervisor checks all that it says.

executable('box-shim', 'main.c', 'meter.c', 'relay.c', 'terminal.c',
  dependencies: lib_unsanitized_dep,
  link_args: '-static-pie', override_options: unsanitized, install: true, install_dir: helper_dir)

# Every program maps one of these, so they have as few segments as they can.
every_sandbox = files('fstat.c', 'interruption.c', 'misses.c', 'realpath.c', 'signals.c',
  'socket_pairs.c')
foreach name, sources : {
  'box-preload': [every_sandbox, 'missed_opens.c'],
  'box-builtins': [every_sandbox, 'builtins.c', 'listings.c', 'starts.c', 'waits.c'],
}
  shared_module(name, sources, name_prefix: '', include_directories: source_root,
    link_args: '-Wl,-z,noseparate-code', override_options: unsanitized,
    install: true, install_dir: helper_dir)
endforeach

import('fs').copyfile('sitecustomize.py', install: true,
  install_dir: helper_dir)
