/* The class of every system call, for the workload. */
#include "launcher/seccomp/filter.h"
#include "launcher/seccomp/guards.h"

#define PATH_CALLS(list) ALLOWED(list), .trapped_by = FILTER_TRAP_PATHS
#define OPEN_CALLS(list) ALLOWED(list), .trapped_by = FILTER_TRAP_PATHS | FILTER_TRAP_OPENS
#define METADATA_CALLS(list) PATH_CALLS(list), .freed_by = FILTER_FREE_METADATA
#define TRAPPED(list) .names = (list), .treatment = TREAT_TRAPPED

const struct call_class call_classes[] = {
    /* Descriptors that are already open. */
    { ALLOWED("read write pread64 pwrite64 readv writev preadv pwritev preadv2 pwritev2 lseek "
              "close close_range dup dup2 dup3 flock fstat fstatfs fgetxattr flistxattr "
              "getdents getdents64 fchdir ftruncate fallocate fadvise64 readahead fsync "
              "fdatasync sync syncfs sync_file_range sendfile splice tee vmsplice copy_file_range "
              "pipe pipe2 umask cachestat=451") },
    /* Waiting and events. */
    { ALLOWED("poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait "
              "epoll_pwait epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create "
              "timerfd_settime timerfd_gettime inotify_init inotify_init1 inotify_rm_watch "
              "io_setup io_destroy io_getevents io_pgetevents io_submit io_cancel futex "
              "futex_waitv=449 futex_wake=454 futex_wait=455 futex_requeue=456 set_robust_list "
              "get_robust_list restart_syscall pause") },
    /* Memory. */
    { ALLOWED("brk mmap mprotect munmap mremap msync mincore madvise remap_file_pages mlock mlock2 "
              "munlock mlockall munlockall membarrier memfd_create pkey_mprotect pkey_alloc "
              "pkey_free mbind set_mempolicy get_mempolicy set_mempolicy_home_node=450 "
              "migrate_pages move_pages map_shadow_stack=453 mseal=462") },
    /* Processes and signals. Landlock keeps those that reach into one to the sandbox's own. */
    { ALLOWED("exit wait4 waitid pidfd_open process_madvise "
              "process_mrelease kcmp rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
              "rt_sigtimedwait rt_sigsuspend sigaltstack getpid "
              "getppid gettid getpgid getpgrp getsid setsid set_tid_address arch_prctl "
              "set_thread_area get_thread_area rseq personality "
              "landlock_add_rule landlock_restrict_self") },
    /* Identity: without capabilities it cannot change. */
    { ALLOWED("getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid "
              "setregid setresuid setresgid setfsuid setfsgid setgroups capget capset") },
    /* Scheduling, limits and clocks. */
    { ALLOWED("sched_yield sched_getparam sched_getscheduler "
              "sched_get_priority_max sched_get_priority_min sched_rr_get_interval "
              "sched_getaffinity sched_getattr getpriority "
              "ioprio_get getcpu getrlimit setrlimit getrusage "
              "times sysinfo getrandom time gettimeofday clock_gettime clock_getres "
              "clock_nanosleep nanosleep adjtimex clock_adjtime alarm getitimer setitimer "
              "timer_create timer_settime timer_gettime timer_getoverrun timer_delete") },
    { ALLOWED("shutdown sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg") },

    /* Namespaces keep these to the sandbox. Without them, each needs another guard. */
    { ALLOWED("shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv "
              "msgctl mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
              "pidfd_send_signal"),
      .guard = &guard_absent_if_traced },
    { ALLOWED("ptrace pidfd_getfd"), .guard = &guard_ptrace },
    { ALLOWED("fork vfork kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo setpgid setpriority "
              "ioprio_set sched_setparam sched_setscheduler sched_setaffinity sched_setattr "
              "process_vm_readv process_vm_writev"),
      .guard = &guard_for_keeper },
    { ALLOWED("getcwd listen getsockname"), .trapped_by = FILTER_TRACED },
    { ALLOWED("uname"), .trapped_by = FILTER_DISGUISE },
    { ALLOWED("accept accept4"), .guard = &guard_accept },
    { ALLOWED("setsockopt"), .guard = &guard_setsockopt },
    { ALLOWED("getsockopt"), .guard = &guard_getsockopt },

    { ALLOWED("clone"), .guard = &guard_clone },
    { ALLOWED("unshare"), .guard = &guard_unshare },
    { ALLOWED("ioctl"), .guard = &guard_ioctl },
    { ALLOWED("fcntl"), .guard = &guard_fcntl },
    { ALLOWED("prlimit64"), .guard = &guard_prlimit },
    { ALLOWED("socket socketpair"), .guard = &guard_socket },
    { ALLOWED("seccomp"), .guard = &guard_seccomp },
    { ALLOWED("prctl"), .guard = &guard_prctl },
    { TRAPPED("connect getpeername") }, /* TCP is led to the gateway, which is not to show */
    { ALLOWED("exit_group"), .trapped_by = FILTER_TRAP_SHELL, .freed_by = FILTER_FREE_EXITS },

    { METADATA_CALLS("stat lstat readlink") },
    { METADATA_CALLS("newfstatat statx readlinkat"), .guard = &guard_marked },
    { METADATA_CALLS("access"), .guard = &guard_access },
    { METADATA_CALLS("faccessat faccessat2"), .guard = &guard_faccessat },
    { PATH_CALLS("statfs chdir getxattr lgetxattr listxattr llistxattr inotify_add_watch "
                 "mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat "
                 "symlink symlinkat bind") },
    { PATH_CALLS("execve execveat"), .guard = &guard_exec },
    { OPEN_CALLS("open"), .guard = &guard_open },
    { OPEN_CALLS("openat"), .guard = &guard_openat },
    { PATH_CALLS("creat"), .guard = &guard_creat },
    { PATH_CALLS("mknod"), .guard = &guard_mknod },
    { PATH_CALLS("mknodat"), .guard = &guard_mknodat },

    /* Only a read-only mount stops these (and Landlock 3 the first), and a descriptor from outside
     * the sandbox, such as a standard stream, brings its own mount. */
    { TRAPPED("truncate chown lchown fchown fchownat utime utimes futimesat utimensat setxattr "
              "lsetxattr fsetxattr removexattr lremovexattr fremovexattr") },
    { TRAPPED("chmod fchmod fchmodat fchmodat2=452") },

    /* What would change the sandbox or the machine. */
    { .names = "setns chroot fchroot=472 pivot_root mount umount2 open_tree open_tree_attr=467 "
               "move_mount fsopen fsconfig fsmount fspick mount_setattr open_by_handle_at swapon "
               "swapoff reboot kexec_load kexec_file_load init_module finit_module delete_module "
               "acct quotactl quotactl_fd settimeofday clock_settime sethostname setdomainname "
               "syslog vhangup iopl ioperm",
      .treatment = TREAT_REFUSED },

    /* Their flags, modes or whole requests lie in memory, where a filter cannot look. */
    { .names = "clone3 openat2 io_uring_setup io_uring_enter io_uring_register" },
    /* A program's own rules would not bind the calls that the mediator performs for it. The other
     * two Landlock calls stay for the launcher, whose ruleset is older than the filter. */
    { .names = "landlock_create_ruleset" },
    /* Further ways to name a path, each with an older equivalent or no everyday use. */
    { .names = "setxattrat=463 getxattrat=464 listxattrat=465 removexattrat=466 file_getattr=468 "
               "file_setattr=469 name_to_handle_at fanotify_init fanotify_mark uselib" },
    /* State that is shared with the host, and kernel surface that ordinary programs do without. */
    { .names = "add_key request_key keyctl bpf perf_event_open userfaultfd memfd_secret modify_ldt "
               "statmount=457 listmount=458 lsm_get_self_attr=459 lsm_set_self_attr=460 "
               "lsm_list_modules=461 listns=470 rseq_slice_yield=471" },
    /* For the kernel's own tracing trampolines. Newer kernels show them to no filter. */
    { .names = "uretprobe=335 uprobe=336" },
    /* Obsolete, or never implemented. */
    { .names = "ustat sysfs _sysctl create_module get_kernel_syms query_module nfsservctl getpmsg "
               "putpmsg afs_syscall tuxcall security lookup_dcookie epoll_ctl_old epoll_wait_old "
               "vserver" },
};

const size_t call_class_count = ARRAY_LEN(call_classes);
const unsigned filter_count = FILTER_COUNT;

bool filter_is_used(unsigned traps)
{
    unsigned chosen = FILTER_TRAP_SHELL | FILTER_FREE_EXITS | FILTER_DISGUISE;
    return traps < FILTER_TRACED || (traps & ~chosen) == FILTER_TRACED_SET;
}
