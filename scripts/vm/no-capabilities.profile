# Ubuntu 24.04 lets a program make a user namespace, and then holds it to a profile that allows no
# capability and no mount. Debian's kernel cannot switch at that point, so the job starts in this one.
profile no-capabilities flags=(attach_disconnected) {
  file,
  network,
  ptrace,
  signal,
  unix,
}
