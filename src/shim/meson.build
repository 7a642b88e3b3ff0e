executable('box-shim', 'main.c', 'relay.c', 'terminal.c',
  dependencies: lib_unsanitized_dep,
  link_args: '-static-pie', override_options: unsanitized, install: true, install_dir: helper_dir)

# Every program in the shell maps this, so it has as few segments as it can.
shared_module('box-builtins', 'builtins.c', 'fstat.c', 'retry.c',
  name_prefix: '', include_directories: source_root,
  link_args: '-Wl,-z,noseparate-code', override_options: unsanitized,
  install: true, install_dir: helper_dir)

import('fs').copyfile('sitecustomize.py', install: true,
  install_dir: helper_dir)
