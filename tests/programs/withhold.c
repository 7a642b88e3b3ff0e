/* Usage: withhold [--kill] CALL PROGRAM [ARG...]
 * Runs a program under a seccomp filter that refuses one system call, as a container's does,
 * or kills whatever makes it.
 * PIDFD_GET_INFO refuses that ioctl alone, which older kernels lack. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/text.h"

static const struct {
    const char *name;
    unsigned number;
    unsigned request; /* of an ioctl */
} calls[] = {
    { "PIDFD_GET_INFO", SYS_ioctl, _IOWR(0xFF, 11, char[64]) },
    { "acct", SYS_acct, 0 },
    { "fsopen", SYS_fsopen, 0 },
    { "landlock_create_ruleset", SYS_landlock_create_ruleset, 0 },
    { "mount", SYS_mount, 0 },
    { "pidfd_getfd", SYS_pidfd_getfd, 0 },
    { "pivot_root", SYS_pivot_root, 0 },
    { "process_vm_readv", SYS_process_vm_readv, 0 },
    { "process_vm_writev", SYS_process_vm_writev, 0 },
    { "ptrace", SYS_ptrace, 0 },
    { "seccomp", SYS_seccomp, 0 },
    { "setns", SYS_setns, 0 },
    { "unshare", SYS_unshare, 0 },
};

static int refuse(unsigned number, unsigned request, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, request ? ~0U : 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, request, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { ARRAY_LEN(steps), steps };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    unsigned action = SECCOMP_RET_ERRNO | EPERM;
    if (argc > 1 && text_equal(argv[1], "--kill")) {
        action = SECCOMP_RET_KILL_PROCESS;
        argc--;
        argv++;
    }
    errno = EINVAL;
    for (size_t i = 0; argc > 2 && i < ARRAY_LEN(calls); i++)
        if (text_equal(argv[1], calls[i].name) &&
            refuse(calls[i].number, calls[i].request, action) == 0)
            execv(argv[2], &argv[2]);
    perror("withhold");
    return 99;
}
