/* Usage: withhold CALL PROGRAM [ARG...]
 * Runs a program under a seccomp filter that refuses one system call, as a container's does. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/text.h"

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    { "acct", SYS_acct },
    { "landlock_create_ruleset", SYS_landlock_create_ruleset },
    { "pidfd_getfd", SYS_pidfd_getfd },
    { "pivot_root", SYS_pivot_root },
    { "process_vm_readv", SYS_process_vm_readv },
    { "seccomp", SYS_seccomp },
    { "setns", SYS_setns },
    { "unshare", SYS_unshare },
};

static int refuse(unsigned number)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { ARRAY_LEN(steps), steps };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    for (size_t i = 0; argc > 2 && i < ARRAY_LEN(calls); i++)
        if (text_equal(argv[1], calls[i].name) && refuse(calls[i].number) == 0)
            execv(argv[2], &argv[2]);
    perror("withhold");
    return 99;
}
