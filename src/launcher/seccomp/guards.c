#include "launcher/seccomp/guards.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "launcher/seccomp/filter.h"
#include "lib/wire/shell_call.h"

#define SET_DELEGATION 1040 /* F_SETDELEG */

/* clang-format off */
#define NEW_NAMESPACES (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | \
                        CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)

#define TRACED_RULE(verdict, ...) \
    { .conditions = { __VA_ARGS__ }, .action = (verdict), .only_in = FILTER_TRACED }
#define KEEPER_CHECKS(...) TRACED_RULE(SECCOMP_RET_TRACE, __VA_ARGS__)

GUARD(guard_absent_if_traced, FAIL_IN(FILTER_TRACED, ENOSYS, ALWAYS));
GUARD(guard_ptrace, FAIL_IN(FILTER_TRACED, EPERM, ALWAYS));
GUARD(guard_for_keeper, KEEPER_CHECKS(ALWAYS));
GUARD(guard_exec, KEEPER_CHECKS(IS(5, MARK_FOR_KEEPER)));

GUARD(guard_clone,
      FAIL_IN(FILTER_TRACED, EPERM, HAS(0, CLONE_UNTRACED)),
      KEEPER_CHECKS(LACKS(0, NEW_NAMESPACES)),
      ALLOW_IF(LACKS(0, NEW_NAMESPACES)),
      FAIL_IF(EPERM, ALWAYS));

/* In clone, the bit of CLONE_NEWTIME belongs to the exit signal. */
GUARD(guard_unshare,
      ALLOW_IF(LACKS(0, NEW_NAMESPACES | CLONE_NEWTIME)),
      FAIL_IF(EPERM, ALWAYS));

#define IOCTL_GROUP(type) MASKED(1, 0xff00, (type) << 8)

/* An allow-list, because every file system has requests of its own that change a file, or make and
 * remove whole trees, through a descriptor that was opened only to read. */
GUARD(guard_ioctl,
      FAIL_IF(EPERM, IS(1, TIOCSTI)),
      FAIL_IF(EPERM, IS(1, TIOCLINUX)),
      FAIL_IF(EPERM, IS(1, TIOCSETD)),
      TRAP_IF(IS(1, FIOASYNC)),
      TRAP_IN(FILTER_TRACED, IS(1, TIOCGPTPEER)),      /* an open, which Landlock would refuse */
      FAIL_IN(FILTER_TRACED, EPERM, IS(1, FIOSETOWN)), /* these name a process in memory */
      FAIL_IN(FILTER_TRACED, EPERM, IS(1, SIOCSPGRP)),
      KEEPER_CHECKS(IS(1, TIOCSPGRP)),
      ALLOW_IF(IOCTL_GROUP('T')),  /* terminals, FIONREAD and its kin */
      ALLOW_IF(IOCTL_GROUP(0x89)), /* sockets */
      ALLOW_IF(IOCTL_GROUP(SECCOMP_IOC_MAGIC)),
      ALLOW_IF(IS(1, FICLONE)),    /* these two need one descriptor to read and one to write */
      ALLOW_IF(IS(1, FICLONERANGE)),
      ALLOW_IF(IS(1, FIGETBSZ)),
      ALLOW_IF(IS(1, FS_IOC_FIEMAP)),
      ALLOW_IF(IS(1, FS_IOC_GETFLAGS)),
      ALLOW_IF(IS(1, FS_IOC_GETVERSION)),
      ALLOW_IF(IS(1, FS_IOC_FSGETXATTR)),
      FAIL_IF(ENOTTY, ALWAYS));

/* On a terminal, O_ASYNC and FIOASYNC signal the foreground job, which may be outside the box.
 * A delegation would keep the mediator's renames waiting; kernels before 6.19 have none. */
GUARD(guard_fcntl,
      FAIL_IF(EINVAL, IS(1, SET_DELEGATION)),
      FAIL_IN(FILTER_TRACED, EINVAL, IS(1, F_SETOWN_EX)),
      KEEPER_CHECKS(IS(1, F_SETOWN)),
      TRAP_IF(IS(1, F_SETSIG)),
      TRAP_IF(IS(1, F_SETFL), HAS(2, O_ASYNC)));

/* The same user may set another process's limits. With no descriptors, PID 1 could no longer poll
 * for the order to end the sandbox. */
GUARD(guard_prlimit,
      TRACED_RULE(SECCOMP_RET_ALLOW, IS(0, 0)),
      KEEPER_CHECKS(ALWAYS),
      FAIL_IF(EPERM, IS(0, 1)));

#define SOCKET_TYPE(type) MASKED(1, 0xf, type)
#define INTERNET_RULES(family)                        \
    ALLOW_IF(IS(0, family), IS(2, 0)),                \
    ALLOW_IF(IS(0, family), IS(2, IPPROTO_TCP)),      \
    ALLOW_IF(IS(0, family), IS(2, IPPROTO_UDP)),      \
    ALLOW_IF(IS(0, family), IS(2, IPPROTO_ICMP)),     \
    ALLOW_IF(IS(0, family), IS(2, IPPROTO_ICMPV6)),   \
    FAIL_IF(EPROTONOSUPPORT, IS(0, family))

/* A Unix datagram socket, which SOCK_RAW also makes, can send to any path without connecting. */
GUARD(guard_socket,
      ALLOW_IF(IS(0, AF_UNIX), SOCKET_TYPE(SOCK_STREAM)),
      ALLOW_IF(IS(0, AF_UNIX), SOCKET_TYPE(SOCK_SEQPACKET)),
      FAIL_IN(FILTER_TRAP_CONNECT, EACCES, IS(0, AF_UNIX)),
      ALLOW_IF(IS(0, AF_UNIX)),
      TRAP_IN(FILTER_DISGUISE, IS(0, AF_INET)),
      TRAP_IN(FILTER_DISGUISE, IS(0, AF_INET6)),
      INTERNET_RULES(AF_INET),
      INTERNET_RULES(AF_INET6),
      ALLOW_IF(IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)), /* getifaddrs, getaddrinfo */
      { .conditions = { IS(0, AF_NETLINK), IS(2, NETLINK_SOCK_DIAG) },
        .action = SECCOMP_RET_ALLOW, .only_in = FILTER_LIST_SOCKETS },
      FAIL_IF(EAFNOSUPPORT, ALWAYS));

/* The kernel can accept for a caller that does not ask who has connected. */
GUARD(guard_accept,
      { .conditions = { IS(1, 0) }, .action = SECCOMP_RET_ALLOW, .only_in = FILTER_DISGUISE },
      TRAP_IN(FILTER_DISGUISE, ALWAYS));

/* A Unix socket has no use for these, and would refuse them. */
GUARD(guard_setsockopt,
      FAIL_IN(FILTER_DISGUISE, 0, IS(1, IPPROTO_IP)),
      FAIL_IN(FILTER_DISGUISE, 0, IS(1, IPPROTO_IPV6)),
      FAIL_IN(FILTER_DISGUISE, 0, IS(1, IPPROTO_TCP)),
      FAIL_IN(FILTER_DISGUISE, 0, IS(1, SOL_SOCKET), IS(2, SO_REUSEPORT)));

GUARD(guard_getsockopt,
      TRAP_IN(FILTER_DISGUISE, IS(1, IPPROTO_IP)),
      TRAP_IN(FILTER_DISGUISE, IS(1, IPPROTO_IPV6)),
      TRAP_IN(FILTER_DISGUISE, IS(1, IPPROTO_TCP)),
      TRAP_IN(FILTER_DISGUISE, IS(1, SOL_SOCKET), IS(2, SO_DOMAIN)),
      TRAP_IN(FILTER_DISGUISE, IS(1, SOL_SOCKET), IS(2, SO_PROTOCOL)));

/* Once the mediator's listener closed, a listener of the workload's could wave its calls on. */
GUARD(guard_seccomp,
      FAIL_IF(EBUSY, IS(0, SECCOMP_SET_MODE_FILTER), HAS(1, SECCOMP_FILTER_FLAG_NEW_LISTENER)));

#define ASKS_ABOUT_METADATA IS(0, SHELL_CALL_OPTION), IS(1, SHELL_CALL_TRAPS_METADATA)

/* With no capability, the mediator cannot see into a process that has turned off core dumps. */
GUARD(guard_prctl,
      KEEPER_CHECKS(IS(0, PR_SET_DUMPABLE)),
      KEEPER_CHECKS(IS(0, PR_GET_DUMPABLE)),
      FAIL_IN(FILTER_FREE_METADATA, ENOTSUP, ASKS_ABOUT_METADATA),
      FAIL_IN(FILTER_TRAP_PATHS, 0, ASKS_ABOUT_METADATA),
      FAIL_IF(ENOTSUP, ASKS_ABOUT_METADATA),
      TRAP_IN(FILTER_TRACED, IS(0, SHELL_CALL_OPTION)),
      FAIL_IF(EINVAL, IS(0, SHELL_CALL_OPTION), IS(1, SHELL_CALL_IS_CANONICAL)),
      FAIL_IF(EINVAL, IS(0, SHELL_CALL_OPTION), IS(1, SHELL_CALL_MEANT_EXEC)),
      TRAP_IF(IS(0, SHELL_CALL_OPTION)));

GUARD(guard_marked,
      TRAP_IF(IS(5, MARK_FOR_BOX)));

/* The kernel knows no policy, and would answer by mounts that are read-only and noexec. */
#define ACCESS_RULES(mode)                            \
    TRAP_IN(FILTER_FREE_METADATA, HAS(mode, R_OK)),   \
    TRAP_IN(FILTER_FREE_METADATA, HAS(mode, W_OK)),   \
    TRAP_IN(FILTER_FREE_METADATA, HAS(mode, X_OK))

GUARD(guard_access, ACCESS_RULES(1));
GUARD(guard_faccessat, ACCESS_RULES(2));

#define SET_ID_RULES(mode, ...)                       \
    FAIL_IF(EPERM, HAS(mode, S_ISUID), __VA_ARGS__),  \
    FAIL_IF(EPERM, HAS(mode, S_ISGID), __VA_ARGS__)

/* The mode means something only when the open creates. Landlock asks no right of an open that
 * neither reads nor writes, and before version 3 none for truncating. */
#define OPEN_RULES(flags)                                           \
    SET_ID_RULES((flags) + 1, HAS(flags, O_CREAT)),                 \
    SET_ID_RULES((flags) + 1, HAS(flags, O_TMPFILE)),               \
    TRAP_IF(HAS(flags, O_ACCMODE)),                                 \
    TRAP_IF(MASKED(flags, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC))

/* A whiteout is a character device that needs no capability. */
#define MKNOD_RULES(mode)                           \
    SET_ID_RULES(mode, ALWAYS),                     \
    FAIL_IF(EPERM, MASKED(mode, S_IFMT, S_IFCHR)),  \
    FAIL_IF(EPERM, MASKED(mode, S_IFMT, S_IFBLK))

GUARD(guard_open, OPEN_RULES(1));
GUARD(guard_openat,
      { .conditions = { IS(3, MARK_FOR_KERNEL), MASKED(2, LISTING_FLAGS_MASK, O_DIRECTORY) },
        .action = SECCOMP_RET_ALLOW, .only_in = FILTER_FREE_METADATA },
      OPEN_RULES(2));
GUARD(guard_creat, SET_ID_RULES(1, ALWAYS));
GUARD(guard_mknod, MKNOD_RULES(1));
GUARD(guard_mknodat, MKNOD_RULES(2));
/* clang-format on */
