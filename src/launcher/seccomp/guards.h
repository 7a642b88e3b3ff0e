/* The rules on arguments that calls.c refers to. */
#pragma once

#include "lib/seccomp/table.h"

extern const struct guard guard_clone, guard_unshare, guard_ioctl, guard_fcntl, guard_prlimit,
    guard_socket, guard_seccomp, guard_prctl, guard_open, guard_openat, guard_creat, guard_mknod,
    guard_mknodat, guard_access, guard_faccessat, guard_marked, guard_absent_if_traced,
    guard_ptrace, guard_for_keeper, guard_exec, guard_accept, guard_setsockopt, guard_getsockopt;
