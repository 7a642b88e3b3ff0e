/* The system calls that the gateway keeps. */
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/seccomp/table.h"

/* clang-format off */
GUARD(only_threads, ALLOW_IF(HAS(0, CLONE_THREAD)));
GUARD(only_reading, ALLOW_IF(MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)));
GUARD(only_counting, ALLOW_IF(IS(1, FIONREAD)));
GUARD(only_flags,
      ALLOW_IF(IS(1, F_GETFD)), ALLOW_IF(IS(1, F_SETFD)),
      ALLOW_IF(IS(1, F_GETFL)), ALLOW_IF(IS(1, F_SETFL)));
/* No Unix socket: through the session bus or Docker's, it could run anything as the operator. */
GUARD(only_network,
      ALLOW_IF(IS(0, AF_INET)), ALLOW_IF(IS(0, AF_INET6)),
      ALLOW_IF(IS(0, AF_NETLINK))); /* getaddrinfo sorts by the local addresses */
/* clang-format on */

const struct call_class call_classes[] = {
    { ALLOWED("read write readv writev pread64 lseek close dup3 eventfd2 poll ppoll "
              "recvfrom sendto recvmsg sendmsg sendmmsg accept4 connect bind shutdown "
              "getsockname getpeername getsockopt setsockopt "
              "epoll_create1 epoll_ctl epoll_wait epoll_pwait "
              "stat fstat newfstatat statx access faccessat readlink readlinkat getdents64 "
              "mmap munmap mremap mprotect madvise brk "
              "futex set_robust_list rseq sched_yield sched_getaffinity "
              "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall "
              "clock_gettime gettimeofday clock_nanosleep getrandom uname sysinfo "
              "getpid gettid getuid geteuid getgid getegid exit exit_group") },
    { .names = "clone", .guard = &only_threads },
    { .names = "openat", .guard = &only_reading },
    { .names = "ioctl", .guard = &only_counting },
    { .names = "fcntl", .guard = &only_flags },
    { .names = "socket", .guard = &only_network },
};

const size_t call_class_count = ARRAY_LEN(call_classes);
const unsigned filter_count = 1;
