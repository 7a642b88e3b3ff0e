/* Until the mediator has taken a call, a handler without SA_RESTART makes it fail with EINTR. The
 * preloaded library prevents that, but a static program has none, and here every sandbox's path
 * calls are trapped. So the keeper has the kernel restart them whatever the handler asked. */
#include <sys/syscall.h>

#include "launcher/traced/registers.h"

#ifdef __x86_64__
/* The kernel's own numbers, in linux/errno.h. */
#define RESTART_IF_ASKED (-512)
#define RESTART_ALWAYS (-513)
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

/* Of these only an open can wait outside, for a FIFO. The library still ends that wait. */
static const short trapped_calls[] = {
    SYS_open,        SYS_openat,       SYS_creat,        SYS_stat,
    SYS_lstat,       SYS_newfstatat,   SYS_statx,        SYS_statfs,
    SYS_access,      SYS_faccessat,    SYS_faccessat2,   SYS_readlink,
    SYS_readlinkat,  SYS_chdir,        SYS_getcwd,       SYS_mkdir,
    SYS_mkdirat,     SYS_mknod,        SYS_mknodat,      SYS_rmdir,
    SYS_unlink,      SYS_unlinkat,     SYS_rename,       SYS_renameat,
    SYS_renameat2,   SYS_link,         SYS_linkat,       SYS_symlink,
    SYS_symlinkat,   SYS_truncate,     SYS_chmod,        SYS_fchmod,
    SYS_fchmodat,    SYS_chown,        SYS_lchown,       SYS_fchown,
    SYS_fchownat,    SYS_utime,        SYS_utimes,       SYS_futimesat,
    SYS_utimensat,   SYS_getxattr,     SYS_lgetxattr,    SYS_listxattr,
    SYS_llistxattr,  SYS_setxattr,     SYS_lsetxattr,    SYS_fsetxattr,
    SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr, SYS_inotify_add_watch,
    SYS_execve,      SYS_execveat,     SYS_exit_group,   SYS_prctl,
    SYS_uname,       SYS_socket,       SYS_bind,         SYS_listen,
    SYS_getsockname, SYS_getpeername,  SYS_getsockopt,   SYS_fchmodat2,
};

void restart_trapped_call(pid_t thread)
{
    registers values;
    if (!registers_get(thread, &values) || (long long)values.rax != RESTART_IF_ASKED)
        return;
    values.rax = (unsigned long long)RESTART_ALWAYS;
    for (size_t i = 0; i < ARRAY_LEN(trapped_calls); i++)
        if ((long long)values.orig_rax == trapped_calls[i])
            registers_set_in_call(thread, values);
}
#else
/* On arm64 the kernel has taken the call's result before a tracer can change it. */
void restart_trapped_call(pid_t thread)
{
    (void)thread;
}
#endif
