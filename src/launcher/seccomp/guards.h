/* Rules on a system call's arguments. The first that matches settles the call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* (argument & mask) == value. Only the low 32 bits count, as in the kernel for every argument
 * guarded here. A mask of zero always holds. */
struct condition {
    unsigned argument;
    uint32_t mask;
    uint32_t value;
};

struct guard_rule {
    struct condition conditions[2];
    uint32_t action;  /* SECCOMP_RET_* */
    unsigned only_in; /* if not zero, the rule is in filters with one of these traps */
};

struct guard {
    const struct guard_rule *rules;
    size_t count;
};

extern const struct guard guard_clone, guard_unshare, guard_ioctl, guard_fcntl, guard_prlimit,
    guard_socket, guard_seccomp, guard_prctl, guard_open, guard_openat, guard_mode_second,
    guard_mode_third, guard_mknod, guard_mknodat, guard_access, guard_faccessat;
