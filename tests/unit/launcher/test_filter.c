#include "unit.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launcher/seccomp/filter.h"
#include "launcher/seccomp/guards.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/string_list.h"
#include "lib/wire/shell_call.h"

#define ALLOW SECCOMP_RET_ALLOW
#define TRAP SECCOMP_RET_USER_NOTIF
#define FAIL(code) (SECCOMP_RET_ERRNO | (code))
#define SHELL (FILTER_TRAP_PATHS | FILTER_TRAP_SHELL)

enum {
    NUMBER_LIMIT = 1024,
    LAST_REVIEWED_NUMBER = 470,
    X32_BIT = 0x40000000,
};

static uint32_t interpret(unsigned traps, struct seccomp_data data)
{
    struct sock_fprog program = filter_program(traps);
    uint32_t value = 0;
    for (size_t i = 0; i < program.len; i++) {
        struct sock_filter at = program.filter[i];
        if (at.code == (BPF_LD | BPF_W | BPF_ABS))
            memcpy(&value, (const char *)&data + at.k, sizeof(value));
        else if (at.code == (BPF_ALU | BPF_AND))
            value &= at.k;
        else if (at.code == (BPF_JMP | BPF_JA))
            i += at.k;
        else if (at.code == (BPF_JMP | BPF_JEQ))
            i += value == at.k ? at.jt : at.jf;
        else if (at.code == (BPF_JMP | BPF_JGT))
            i += value > at.k ? at.jt : at.jf;
        else if (at.code == (BPF_JMP | BPF_JGE))
            i += value >= at.k ? at.jt : at.jf;
        else if (at.code == BPF_RET)
            return at.k;
        else
            break;
    }
    fail_msg("the filter gave no answer for call %d", data.nr);
    return 0;
}

static struct seccomp_data native_call(int number)
{
    return (struct seccomp_data){ .nr = number, .arch = seccomp_arch_native() };
}

static void classify(uint32_t architecture, const struct call_class *classes[NUMBER_LIMIT])
{
    for (size_t i = 0; i < call_class_count; i++) {
        AUTO_STRINGS struct strings names = { 0 };
        strings_split(&names, call_classes[i].names, ' ');
        for (size_t j = 0; j < names.count; j++) {
            char *stated = strchr(names.items[j], '=');
            if (stated)
                *stated++ = '\0';
            int known = seccomp_syscall_resolve_name_arch(architecture, names.items[j]);
            int number = stated ? (int)strtol(stated, NULL, 10) : known;
            if (known >= 0)
                assert_int_equal(number, known);
            if (number < 0)
                continue;
            assert_null(classes[number]);
            classes[number] = &call_classes[i];
        }
    }
}

static void classifies_every_call_of_both_architectures_once(void **state)
{
    (void)state;
    const uint32_t architectures[] = { SCMP_ARCH_X86_64, SCMP_ARCH_AARCH64 };
    for (size_t i = 0; i < ARRAY_LEN(architectures); i++) {
        const struct call_class *classes[NUMBER_LIMIT] = { 0 };
        classify(architectures[i], classes);
        for (int number = 0; number <= LAST_REVIEWED_NUMBER; number++) {
            AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(architectures[i], number);
            bool is_shared_number = number >= SYS_pidfd_send_signal;
            if ((name || is_shared_number) && !classes[number])
                fail_msg("call %d (%s) has no class", number, name ? name : "new");
        }
    }
}

static void filters_follow_the_table(void **state)
{
    (void)state;
    const struct call_class *classes[NUMBER_LIMIT] = { 0 };
    classify(seccomp_arch_native(), classes);
    for (unsigned traps = 0; traps < FILTER_TRACED; traps++) {
        for (int number = 0; number < NUMBER_LIMIT; number++) {
            const struct call_class *class = classes[number];
            uint32_t expected = FAIL(ENOSYS);
            if (class && class->treatment == TREAT_REFUSED)
                expected = FAIL(EPERM);
            if (class && class->treatment == TREAT_ALLOWED)
                expected = (class->trapped_by & traps) && !(class->freed_by & traps) ? TRAP : ALLOW;
            if (class && class->treatment == TREAT_TRAPPED)
                expected = TRAP;
            if (!class || (class->guard != &guard_ioctl && class->guard != &guard_socket))
                assert_int_equal(interpret(traps, native_call(number)), expected);
        }
    }
}

static void refuses_other_abis(void **state)
{
    (void)state;
    for (int number = 0; number < NUMBER_LIMIT; number++) {
        struct seccomp_data x86 = { .nr = number, .arch = SCMP_ARCH_X86 };
        struct seccomp_data arm = { .nr = number, .arch = SCMP_ARCH_ARM };
        assert_int_equal(interpret(0, x86), FAIL(ENOSYS));
        assert_int_equal(interpret(0, arm), FAIL(ENOSYS));
        assert_int_equal(interpret(0, native_call(number | X32_BIT)), FAIL(ENOSYS));
    }
}

#define FREE (SHELL | FILTER_FREE_METADATA)
#define HIGH_BITS 0xabcd00000000

static void guards_look_at_arguments(void **state)
{
    (void)state;
    static const struct {
        unsigned traps;
        int number;
        __u64 arguments[6];
        uint32_t expected;
    } cases[] = {
        { 0, SYS_clone, { CLONE_VM | SIGCHLD }, ALLOW },
        { 0, SYS_clone, { CLONE_NEWUSER | SIGCHLD }, FAIL(EPERM) },
        { 0, SYS_unshare, { CLONE_FS }, ALLOW },
        { 0, SYS_unshare, { CLONE_NEWTIME }, FAIL(EPERM) },
        { 0, SYS_ioctl, { 0, TIOCGWINSZ }, ALLOW },
        { 0, SYS_ioctl, { 0, TIOCGPTN }, ALLOW },
        { 0, SYS_ioctl, { 0, TIOCSTI }, FAIL(EPERM) },
        { 0, SYS_ioctl, { 0, HIGH_BITS | TIOCSTI }, FAIL(EPERM) },
        { 0, SYS_ioctl, { 0, TIOCLINUX }, FAIL(EPERM) },
        { 0, SYS_ioctl, { 0, FS_IOC_GETFLAGS }, ALLOW },
        { 0, SYS_ioctl, { 0, FS_IOC_SETFLAGS }, FAIL(ENOTTY) },
        { 0, SYS_ioctl, { 0, FS_IOC_FSSETXATTR }, FAIL(ENOTTY) },
        { 0, SYS_ioctl, { 0, FIDEDUPERANGE }, FAIL(ENOTTY) },
        { 0, SYS_socket, { AF_INET6, SOCK_DGRAM }, ALLOW },
        { 0, SYS_socket, { AF_INET, SOCK_STREAM, IPPROTO_SCTP }, FAIL(EPROTONOSUPPORT) },
        { 0, SYS_socket, { AF_VSOCK, SOCK_STREAM }, FAIL(EAFNOSUPPORT) },
        { 0, SYS_socket, { AF_NETLINK, SOCK_RAW, NETLINK_ROUTE }, ALLOW },
        { 0, SYS_socket, { AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER }, FAIL(EAFNOSUPPORT) },
        { 0, SYS_socket, { AF_UNIX, SOCK_DGRAM }, ALLOW },
        { FILTER_TRAP_CONNECT, SYS_socket, { AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC }, FAIL(EACCES) },
        { FILTER_TRAP_CONNECT, SYS_socketpair, { AF_UNIX, SOCK_RAW }, FAIL(EACCES) },
        { FILTER_TRAP_CONNECT, SYS_socketpair, { AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC }, ALLOW },
        { 0, SYS_openat, { 0, 0, O_CREAT, 01777 }, ALLOW },
        { 0, SYS_openat, { 0, 0, O_RDONLY, 06755 }, ALLOW },
        { 0, SYS_openat, { 0, 0, O_CREAT, 04755 }, FAIL(EPERM) },
        { SHELL, SYS_openat, { 0, 0, O_TMPFILE, 02755 }, FAIL(EPERM) },
        { 0, SYS_fcntl, { 0, 1040 /* F_SETDELEG */ }, FAIL(EINVAL) },
        { 0, SYS_mknodat, { 0, 0, S_IFIFO | 0600 }, ALLOW },
        { 0, SYS_mknodat, { 0, 0, S_IFCHR | 0600 }, FAIL(EPERM) },
        { 0, SYS_mknodat, { 0, 0, S_IFREG | 04700 }, FAIL(EPERM) },
        { 0, SYS_openat, { 0, 0, O_WRONLY | O_TRUNC }, ALLOW },
        { 0, SYS_openat, { 0, 0, O_RDONLY | O_TRUNC }, TRAP },
        { 0, SYS_openat, { 0, 0, O_ACCMODE }, TRAP },
        { 0, SYS_fcntl, { 0, F_SETFL, O_NONBLOCK }, ALLOW },
        { 0, SYS_fcntl, { 0, F_SETFL, O_NONBLOCK | O_ASYNC }, TRAP },
        { 0, SYS_prlimit64, { 2 }, ALLOW },
        { 0, SYS_prlimit64, { HIGH_BITS | 1 }, FAIL(EPERM) },
        { SHELL, SYS_seccomp, { SECCOMP_SET_MODE_FILTER, 0 }, ALLOW },
        { 0,
          SYS_seccomp,
          { SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER },
          FAIL(EBUSY) },
        { SHELL, SYS_prctl, { SHELL_CALL_OPTION }, TRAP },
        { 0, SYS_prctl, { SHELL_CALL_OPTION }, TRAP },
        { 0, SYS_prctl, { SHELL_CALL_OPTION, SHELL_CALL_TRAPS_METADATA }, FAIL(ENOTSUP) },
        { SHELL, SYS_prctl, { SHELL_CALL_OPTION, SHELL_CALL_TRAPS_METADATA }, FAIL(0) },
        { 0, SYS_newfstatat, { [5] = MARK_FOR_BOX }, TRAP },
        { SHELL, SYS_openat, { [2] = O_DIRECTORY, [3] = MARK_FOR_KERNEL }, TRAP },
        { FREE, SYS_openat, { [2] = O_DIRECTORY, [3] = MARK_FOR_KERNEL }, ALLOW },
        { FREE, SYS_openat, { [2] = O_DIRECTORY }, TRAP },
        { FREE, SYS_openat, { [2] = O_RDONLY, [3] = MARK_FOR_KERNEL }, TRAP },
        { FREE, SYS_openat, { [2] = O_TMPFILE, [3] = MARK_FOR_KERNEL }, FAIL(EPERM) },
        { FREE, SYS_openat, { [2] = O_DIRECTORY | O_CREAT, [3] = MARK_FOR_KERNEL }, FAIL(EPERM) },
        { FREE, SYS_statx, { [5] = MARK_FOR_BOX }, TRAP },
        { FREE, SYS_faccessat, { 0, 0, F_OK }, ALLOW },
        { FREE, SYS_faccessat, { 0, 0, R_OK }, TRAP },
        { FREE, SYS_faccessat, { 0, 0, X_OK }, TRAP },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct seccomp_data data = native_call(cases[i].number);
        memcpy(data.args, cases[i].arguments, sizeof(cases[i].arguments));
        uint32_t action = interpret(cases[i].traps, data);
        if (action != cases[i].expected)
            fail_msg("case %zu gave %#x", i, action);
    }
}

static void a_traced_filter_lets_nothing_more_through(void **state)
{
    (void)state;
    static const uint64_t samples[] = { 0, 1, 2, 6, 10, UINT64_MAX, CLONE_NEWUSER, TIOCSTI };
    size_t count = ARRAY_LEN(samples);
    for (int number = 0; number < NUMBER_LIMIT; number++) {
        for (size_t i = 0; i < count * count * count; i++) {
            struct seccomp_data data = native_call(number);
            for (size_t j = 0, rest = i; j < 3; j++, rest /= count)
                data.args[j] = samples[rest % count];
            if (interpret(FILTER_TRAP_PATHS | FILTER_TRAP_CONNECT, data) == ALLOW)
                continue;
            assert_int_not_equal(interpret(FILTER_TRACED_SET, data), ALLOW);
            assert_int_not_equal(interpret(FILTER_TRACED_SET | FILTER_DISGUISE, data), ALLOW);
        }
    }
}

static void a_traced_filter_guards_what_namespaces_would(void **state)
{
    (void)state;
    const uint32_t keeper = SECCOMP_RET_TRACE;
    const struct {
        int number;
        uint64_t arguments[6];
        uint64_t expected;
    } cases[] = {
        { SYS_kill, { 7 }, keeper },
        { SYS_tkill, { 7 }, keeper },
        { SYS_tgkill, { 7, 7 }, keeper },
        { SYS_rt_sigqueueinfo, { 7 }, keeper },
        { SYS_rt_tgsigqueueinfo, { 7, 7 }, keeper },
        { SYS_setpgid, { 0, 7 }, keeper },
        { SYS_prlimit64, { 7 }, keeper },
        { SYS_prlimit64, { 0 }, ALLOW },
        { SYS_fcntl, { 0, F_SETOWN, 7 }, keeper },
        { SYS_fcntl, { 0, F_SETOWN_EX }, FAIL(EINVAL) },
        { SYS_ioctl, { 0, FIOSETOWN }, FAIL(EPERM) },
        { SYS_ioctl, { 0, SIOCSPGRP }, FAIL(EPERM) },
        { SYS_clone, { CLONE_VM }, keeper },
        { SYS_clone, { CLONE_UNTRACED }, FAIL(EPERM) },
        { SYS_clone, { CLONE_NEWUSER }, FAIL(EPERM) },
        { SYS_ptrace, { 0 }, FAIL(EPERM) },
        { SYS_pidfd_send_signal, { 0 }, FAIL(ENOSYS) },
        { SYS_shmget, { 0 }, FAIL(ENOSYS) },
        { SYS_mq_open, { 0 }, FAIL(ENOSYS) },
        { SYS_prctl, { PR_SET_DUMPABLE }, keeper },
        { SYS_process_vm_readv, { 7 }, keeper },
        { SYS_process_vm_writev, { 7 }, keeper },
        { SYS_pidfd_getfd, { 0 }, FAIL(EPERM) },
        { SYS_ioctl, { 0, TIOCSPGRP }, keeper },
        { SYS_execve, { 0 }, TRAP },
        { SYS_execveat, { [5] = MARK_FOR_KEEPER }, keeper },
        { SYS_newfstatat, { 0 }, TRAP },
        { SYS_socket, { AF_INET, SOCK_DGRAM }, TRAP },
        { SYS_socket, { AF_INET6, SOCK_STREAM }, TRAP },
        { SYS_socket, { AF_UNIX, SOCK_DGRAM }, FAIL(EACCES) },
        { SYS_socket, { AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG }, FAIL(EAFNOSUPPORT) },
        { SYS_bind, { 0 }, TRAP },
        { SYS_listen, { 0 }, TRAP },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct seccomp_data data = native_call(cases[i].number);
        memcpy(data.args, cases[i].arguments, sizeof(cases[i].arguments));
        uint32_t action = interpret(FILTER_TRACED_SET | FILTER_DISGUISE, data);
        if (action != cases[i].expected)
            fail_msg("case %zu gave %#x", i, action);
    }
}

static void the_kernel_takes_each_filter(void **state)
{
    (void)state;
    for (unsigned traps = 0; traps < FILTER_COUNT; traps++) {
        if (!filter_is_used(traps))
            continue;
        pid_t child = fork();
        if (child == 0) {
            struct sock_fprog program = filter_program(traps);
            bool works = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0 &&
                         or_errno(ioctl(-1, TIOCSTI, "")) == -EPERM &&
                         or_errno(ioctl(-1, TIOCGWINSZ, "")) == -EBADF;
            syscall(SYS_exit, !works);
        }
        int status = -1;
        waitpid(child, &status, 0);
        assert_int_equal(status, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classifies_every_call_of_both_architectures_once),
        cmocka_unit_test(filters_follow_the_table),
        cmocka_unit_test(refuses_other_abis),
        cmocka_unit_test(guards_look_at_arguments),
        cmocka_unit_test(a_traced_filter_lets_nothing_more_through),
        cmocka_unit_test(a_traced_filter_guards_what_namespaces_would),
        cmocka_unit_test(the_kernel_takes_each_filter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
