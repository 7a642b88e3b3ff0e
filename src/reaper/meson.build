# Runs in: box-reaper, the parent of a secret source's program, outside every sandbox.
# Holds: the user's whole account, as that program does. It never reads what the program prints.
# Distrusts: nobody. Nothing of the workload's reaches it.

executable('box-reaper', 'main.c', dependencies: lib_unsanitized_dep,
  link_args: '-static-pie', override_options: unsanitized, install: true, install_dir: helper_dir)
