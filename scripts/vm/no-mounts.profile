# Lets a program make a user namespace, and mount nothing in it. Ubuntu 24.04 does the same and also
# denies every capability there, but only its own kernel can switch to a profile at that point.
profile no-mounts flags=(attach_disconnected) {
  capability,
  file,
  network,
  ptrace,
  signal,
  unix,
}
