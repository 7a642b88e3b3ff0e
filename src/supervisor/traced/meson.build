# Runs in: the supervisor, when BOX_BACKEND chooses the traced back end.
# Holds: what files/ holds. It does for the mediator what namespaces have the kernel do.
# Distrusts: the paths, addresses and descriptors of callers, and all that an errand brings back.

supervisor_sources += files(
  'backend.c',
  'errands.c',
  'launch.c',
  'paths.c',
  'sockets.c',
  'terminals.c',
)
