/* Loaded into commands. Box makes a file of the project runnable just before the kernel starts it.
 * Another file that takes its name in between gives EACCES, and the start is then tried again. */
#include "shim/starts.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    TRIES_MAX = 100
};

static bool has_changed(const char *path, struct timespec since)
{
    struct stat now;
    bool has_changed = syscall(SYS_newfstatat, AT_FDCWD, path, &now, 0) == 0 &&
                       S_ISREG(now.st_mode) &&
                       (now.st_ctime == since.tv_sec
                            ? now.st_ctim.tv_nsec >= since.tv_nsec
                            : now.st_ctime > since.tv_sec && now.st_ctime <= time(NULL) + 1);
    errno = EACCES;
    return has_changed;
}

/* `attempt` gives an error number, and so does this. */
#define RETRY_IF_REPLACED(path, attempt)                                                          \
    ({                                                                                            \
        int cause, tries = 0;                                                                     \
        struct timespec since;                                                                    \
        do                                                                                        \
            clock_gettime(CLOCK_REALTIME_COARSE, &since);                                         \
        while ((cause = (attempt)) == EACCES && ++tries < TRIES_MAX && has_changed(path, since)); \
        cause;                                                                                    \
    })

int start_file(const char *path, char *const argv[], char *const envp[])
{
    errno =
        RETRY_IF_REPLACED(path, (TEMP_FAILURE_RETRY(syscall(SYS_execve, path, argv, envp)), errno));
    return -1;
}

int execv(const char *path, char *const argv[])
{
    return start_file(path, argv, environ);
}

int execvp(const char *file, char *const argv[])
{
    errno = RETRY_IF_REPLACED(file, (execvpe(file, argv, environ), errno));
    return -1;
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    __typeof__(&posix_spawn) original = dlsym(RTLD_NEXT, "posix_spawn");
    return RETRY_IF_REPLACED(path, original(pid, path, file_actions, attrp, argv, envp));
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
                 const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    __typeof__(&posix_spawnp) original = dlsym(RTLD_NEXT, "posix_spawnp");
    return RETRY_IF_REPLACED(file, original(pid, file, file_actions, attrp, argv, envp));
}
