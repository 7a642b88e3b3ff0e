/* Usage: contained PROGRAM [ARG...]
 * Runs a program as Docker does by default, with no capability: under a seccomp filter that refuses
 * what Docker's profile keeps for holders of a capability, or does not list. */
#include <err.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAMESPACE_FLAGS = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |
                      CLONE_NEWPID | CLONE_NEWNET,
    /* From here on the numbers are the same on every architecture, and have no gaps. */
    FIRST_COMMON_CALL = 424,
    FIRST_LSM_CALL = 459,
    LAST_LSM_CALL = 461,
    /* runc gives ENOSYS for any call that is newer than all those in the profile. */
    FIRST_UNKNOWN_CALL = 467,
    LAST_CALL = 511,
    LAST_FAMILY = 45,
};

/* The last four have rules of their own. */
static const char not_allowed[] =
    " _sysctl acct add_key afs_syscall bpf chroot clock_settime create_module delete_module "
    "fanotify_init finit_module fsconfig fsmount fsopen fspick get_kernel_syms get_mempolicy "
    "getpmsg init_module io_uring_enter io_uring_register io_uring_setup ioperm iopl kcmp "
    "kexec_file_load kexec_load keyctl lookup_dcookie mbind migrate_pages mount mount_setattr "
    "move_mount move_pages nfsservctl open_by_handle_at open_tree perf_event_open pidfd_getfd "
    "pivot_root process_madvise putpmsg query_module quotactl quotactl_fd reboot request_key "
    "security set_mempolicy set_mempolicy_home_node setdomainname sethostname setns settimeofday "
    "swapoff swapon sysfs syslog tuxcall umount2 unshare uselib userfaultfd ustat vhangup vserver "
    "clone clone3 personality socket ";

static const uint64_t refused_families = 1ULL << AF_DECnet | 1ULL << AF_ECONET | 1ULL << AF_ATMSVC |
                                         1ULL << AF_IRDA | 1ULL << AF_WANPIPE | 1ULL << AF_ISDN |
                                         1ULL << AF_CAIF | 1ULL << AF_ALG | 1ULL << AF_VSOCK;
static const uint64_t personas[] = { PER_LINUX, PER_LINUX32, UNAME26, UNAME26 | PER_LINUX32,
                                     UINT32_MAX };

static bool is_allowed(int number)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number), word[64];
    bool is_call = name || number >= FIRST_COMMON_CALL;
    snprintf(word, sizeof word, " %s ", name ?: "");
    free(name);
    return is_call && !strstr(not_allowed, word) &&
           (number < FIRST_LSM_CALL || number > LAST_LSM_CALL);
}

static int allow_if(scmp_filter_ctx filter, int number, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, 1, &condition);
}

static int load_filter(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    /* Docker lets most 32-bit calls through, so closing them must be left to Box. */
    int r = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    for (int number = 0; number <= LAST_CALL; number++)
        if (number >= FIRST_UNKNOWN_CALL || number == SYS_clone3)
            r |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0);
        else if (is_allowed(number))
            r |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    r |= allow_if(filter, SYS_clone, SCMP_A0(SCMP_CMP_MASKED_EQ, NAMESPACE_FLAGS, 0));
    for (unsigned family = 0; family <= LAST_FAMILY; family++)
        if (!(refused_families >> family & 1))
            r |= allow_if(filter, SYS_socket, SCMP_A0(SCMP_CMP_EQ, family));
    for (size_t i = 0; i < sizeof personas / sizeof *personas; i++)
        r |= allow_if(filter, SYS_personality, SCMP_A0(SCMP_CMP_EQ, personas[i]));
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
