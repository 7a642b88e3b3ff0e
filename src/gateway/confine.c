#include "gateway/confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/string_list.h"

/* Every right of Landlock's first version. Truncation, which came later, is left to the filter. */
#define ALL_FILE_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#endif

/* A rule follows an inode, and the resolver's files are replaced whenever a VPN comes up, so these
 * are directories. The libraries are for NSS modules. */
static const char *const readable_trees[] = {
    "/etc",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/usr/share/pki",
    "/var/lib/ca-certificates",
#ifdef __SANITIZE_ADDRESS__
    "/proc",
#endif
};

/* clang-format off */
static const uint32_t allowed_calls[] = {
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_lseek, SYS_close, SYS_eventfd2,
    SYS_recvfrom, SYS_sendto, SYS_recvmsg, SYS_sendmsg, SYS_sendmmsg, SYS_ppoll,
    SYS_accept4, SYS_connect, SYS_bind, SYS_shutdown,
    SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_readlinkat, SYS_getdents64,
    SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk,
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_clock_gettime, SYS_gettimeofday, SYS_clock_nanosleep, SYS_getrandom, SYS_uname, SYS_sysinfo,
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_exit, SYS_exit_group,
#ifdef SYS_poll
    SYS_poll, SYS_stat, SYS_access, SYS_readlink,
#endif
};
/* clang-format on */

/* A call that is allowed when the masked low half of one argument has the given value. There
 * is no Unix socket: through the session bus or Docker's, it could run anything as the operator. */
static const struct conditional_call {
    uint32_t number, argument, mask, value;
} conditional_calls[] = {
    { SYS_clone, 0, CLONE_THREAD, CLONE_THREAD },
    { SYS_openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
    { SYS_socket, 0, UINT32_MAX, AF_INET },
    { SYS_socket, 0, UINT32_MAX, AF_INET6 },
    { SYS_socket, 0, UINT32_MAX, AF_NETLINK }, /* getaddrinfo sorts by the local addresses */
    { SYS_ioctl, 1, UINT32_MAX, FIONREAD },
    { SYS_fcntl, 1, UINT32_MAX, F_GETFD },
    { SYS_fcntl, 1, UINT32_MAX, F_SETFD },
    { SYS_fcntl, 1, UINT32_MAX, F_GETFL },
    { SYS_fcntl, 1, UINT32_MAX, F_SETFL },
};

/* What does not exist cannot be needed. */
static void allow_reading(int ruleset, int dir, const char *path)
{
    AUTO_CLOSE int fd = openat(dir, path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = { .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
                                               .parent_fd = fd };
    if (fd >= 0)
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

/* The entries of a certificate directory are often links to somewhere else. */
static void allow_certificate_directory(int ruleset, const char *path)
{
    allow_reading(ruleset, AT_FDCWD, path);
    DIR *dir = opendir(path);
    if (!dir)
        return;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_type != DT_REG && fstatat(dirfd(dir), entry->d_name, &status, 0) == 0 &&
            S_ISREG(status.st_mode))
            allow_reading(ruleset, dirfd(dir), entry->d_name);
    closedir(dir);
}

static void allow_operators_roots(int ruleset)
{
    const char *file = getenv("SSL_CERT_FILE"), *list = getenv("SSL_CERT_DIR");
    if (file)
        allow_reading(ruleset, AT_FDCWD, file);
    AUTO_STRINGS struct strings directories = { 0 };
    if (list)
        strings_split(&directories, list, ':');
    for (size_t i = 0; i < directories.count; i++)
        allow_certificate_directory(ruleset, directories.items[i]);
}

static int restrict_files(void)
{
    struct landlock_ruleset_attr handled = { .handled_access_fs = ALL_FILE_RIGHTS };
    AUTO_CLOSE int ruleset =
        or_errno(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    if (ruleset < 0)
        return ruleset;
    for (size_t i = 0; i < ARRAY_LEN(readable_trees); i++)
        allow_reading(ruleset, AT_FDCWD, readable_trees[i]);
    AUTO_FREE char *resolver_file = realpath("/etc/resolv.conf", NULL);
    if (resolver_file) {
        AUTO_FREE char *parent = path_parent(resolver_file);
        allow_reading(ruleset, AT_FDCWD, parent);
    }
    allow_operators_roots(ruleset);
    return or_errno(syscall(SYS_landlock_restrict_self, ruleset, 0));
}

static void emit(struct sock_fprog *program, uint16_t code, uint32_t operand, size_t skip_if_true,
                 size_t skip_if_false)
{
    program->filter[program->len++] =
        (struct sock_filter){ code, (uint8_t)skip_if_true, (uint8_t)skip_if_false, operand };
}

static int restrict_calls(void)
{
    enum {
        LOAD = BPF_LD | BPF_W | BPF_ABS,
        MASK = BPF_ALU | BPF_AND | BPF_K,
        EQUALS = BPF_JMP | BPF_JEQ | BPF_K,
        RETURN = BPF_RET | BPF_K,
    };
    struct sock_filter code[7 + ARRAY_LEN(allowed_calls) + 6 * ARRAY_LEN(conditional_calls)];
    struct sock_fprog program = { .filter = code };
    emit(&program, LOAD, offsetof(struct seccomp_data, arch), 0, 0);
    emit(&program, EQUALS, NATIVE_ARCH, 1, 0);
    emit(&program, RETURN, SECCOMP_RET_KILL_PROCESS, 0, 0);
    emit(&program, LOAD, offsetof(struct seccomp_data, nr), 0, 0);
    for (size_t left = ARRAY_LEN(allowed_calls); left-- > 0;)
        emit(&program, EQUALS, allowed_calls[left], left, left == 0);
    emit(&program, RETURN, SECCOMP_RET_ALLOW, 0, 0);
    for (size_t i = 0; i < ARRAY_LEN(conditional_calls); i++) {
        const struct conditional_call *call = &conditional_calls[i];
        emit(&program, LOAD, offsetof(struct seccomp_data, nr), 0, 0);
        emit(&program, EQUALS, call->number, 0, 4);
        emit(&program, LOAD, (uint32_t)offsetof(struct seccomp_data, args) + 8 * call->argument, 0,
             0);
        emit(&program, MASK, call->mask, 0, 0);
        emit(&program, EQUALS, call->value, 0, 1);
        emit(&program, RETURN, SECCOMP_RET_ALLOW, 0, 0);
    }
    /* ENOSYS makes libc fall back, from clone3 for one. */
    emit(&program, RETURN, SECCOMP_RET_ERRNO | ENOSYS, 0, 0);
    return or_errno(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

static int drop_privileges(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return or_errno(syscall(SYS_capset, &header, none));
}

int confine_self(struct error *err)
{
    int r = drop_privileges();
    if (r < 0)
        return error_system(err, r, "the gateway cannot drop its privileges");
    r = restrict_files();
    if (r < 0)
        return error_system(err, r, "the gateway cannot confine itself with Landlock");
    r = restrict_calls();
    if (r < 0)
        return error_system(err, r, "the gateway cannot confine itself with seccomp");
    return 0;
}
