/* Before Linux 6.15 only its parent can learn which signal ended a process, so the parent passes
 * that on to the broker. */
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/wire/shell_call.h"

/* The C library's other name for it. dlsym() is not safe in a handler of SIGCHLD. */
pid_t original_waitpid(pid_t pid, int *stat_loc, int options) __asm__("__waitpid");

static pid_t pass_on(pid_t child, const int *stat_loc)
{
    if (child > 0 && WIFSIGNALED(*stat_loc)) {
        int saved = errno;
        unsigned long argument = (unsigned long)child << 8 | (unsigned long)WTERMSIG(*stat_loc);
        TEMP_FAILURE_RETRY(prctl(SHELL_CALL_OPTION, SHELL_CALL_CHILD_KILLED, argument, 0, 0));
        errno = saved;
    }
    return child;
}

pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    int own = 0;
    return pass_on(original_waitpid(pid, stat_loc ?: &own, options), stat_loc ?: &own);
}

pid_t wait(int *stat_loc)
{
    return waitpid(-1, stat_loc, 0);
}

pid_t wait4(pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
    int own = 0;
    return pass_on((pid_t)syscall(SYS_wait4, pid, stat_loc ?: &own, options, usage),
                   stat_loc ?: &own);
}

pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    return wait4(-1, stat_loc, options, usage);
}

int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    siginfo_t own, *info = infop ?: &own;
    /* The C library has no other name for it, and a thread can be cancelled in it. */
    int manner;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &manner); /* NOLINT(cert-pos47-c) */
    int r = (int)syscall(SYS_waitid, idtype, id, info, options, NULL);
    pthread_setcanceltype(manner, NULL);
    if (r == 0 && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        pass_on(info->si_pid, &info->si_status);
    return r;
}
