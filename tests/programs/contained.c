/* Usage: contained PROGRAM [ARG...]
 * Runs a program as Docker does by default, with no capability: under a seccomp filter that refuses
 * what Docker's profile keeps for holders of a capability, or does not list. */
#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAMESPACE_FLAGS = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                      CLONE_NEWPID | CLONE_NEWNET,
    FIRST_UNKNOWN_CALL = 452, /* to the profile of Docker 23 */
    LAST_CALL = 511,
};

static char refused[] =
    "acct add_key bpf chroot clock_settime delete_module fanotify_init finit_module fsconfig "
    "fsmount fsopen fspick get_mempolicy init_module io_uring_enter io_uring_register "
    "io_uring_setup ioperm iopl kcmp kexec_file_load kexec_load keyctl lookup_dcookie mbind "
    "migrate_pages mount mount_setattr move_mount move_pages open_by_handle_at open_tree "
    "perf_event_open pidfd_getfd pivot_root process_madvise quotactl quotactl_fd reboot "
    "request_key set_mempolicy set_mempolicy_home_node setdomainname sethostname setns "
    "settimeofday swapoff swapon sysfs syslog umount2 unshare uselib userfaultfd ustat vhangup";

static int load_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    uint32_t refuse = SCMP_ACT_ERRNO(EPERM), absent = SCMP_ACT_ERRNO(ENOSYS);
    int r = seccomp_rule_add(filter, absent, SCMP_SYS(clone3), 0) |
            seccomp_rule_add(filter, refuse, SCMP_SYS(socket), 1, SCMP_A0(SCMP_CMP_EQ, AF_VSOCK));
    for (char *rest = refused; rest;)
        r |= seccomp_rule_add(filter, refuse, seccomp_syscall_resolve_name(strsep(&rest, " ")), 0);
    for (int number = FIRST_UNKNOWN_CALL; number <= LAST_CALL; number++)
        r |= seccomp_rule_add(filter, absent, number, 0);
    for (unsigned flag = 1; flag; flag <<= 1)
        if (flag & NAMESPACE_FLAGS)
            r |= seccomp_rule_add(filter, refuse, SCMP_SYS(clone), 1,
                                  SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
    return r ?: seccomp_load(filter);
}

int main(int argc, char **argv)
{
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (argc < 2 || syscall(SYS_capset, &header, none) < 0 || load_filter() != 0)
        errx(99, "cannot contain a program");
    execvp(argv[1], &argv[1]);
    err(99, "%s", argv[1]);
}
