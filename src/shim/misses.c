/* Loaded into every dynamically linked program. A stat or readlink that the kernel has failed is
 * repeated with the mark that hands it to Box, if Box may know better. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include "shim/misses.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/wire/file_copy.h"
#include "lib/wire/shell_call.h"

/* The launcher makes up the directories that only lead to what a view holds. */
static bool looks_made_up(mode_t mode)
{
    return mode == (S_IFDIR | 0111) || mode == (S_IFDIR | 0555);
}

bool kernel_answers_alone(void)
{
    int cause = errno;
    bool does =
        prctl(SHELL_CALL_OPTION, SHELL_CALL_TRAPS_METADATA, 0, 0, 0) < 0 && errno == ENOTSUP;
    errno = cause;
    return does;
}

static bool is_in_made_up_directory(int dir, const char *path)
{
    /* A signal handler may have little stack, and a path seldom needs much. */
    size_t len = strnlen(path, PATH_MAX);
    char *rest = memcpy(__builtin_alloca(len + sizeof(".")), path, len);
    for (struct stat status; len > 0;) {
        while (len > 0 && rest[--len] != '/')
            continue;
        memcpy(rest + len, len > 0 ? "" : rest[0] == '/' ? "/" : ".", len > 0 ? 1 : 2);
        if (syscall(SYS_newfstatat, dir, rest, &status, 0) == 0)
            return looks_made_up(status.st_mode);
    }
    return false;
}

bool miss_needs_box(int dir, const char *path)
{
    bool needs_box = kernel_answers_alone() && is_in_made_up_directory(dir, path);
    errno = ENOENT;
    return needs_box;
}

/* Landlock keeps one command from following another's links in /proc, as `lsof` and `fuser` do. */
static bool is_refused_in_proc(const char *path)
{
    return strncmp(path, "/proc/", strlen("/proc/")) == 0 && kernel_answers_alone();
}

/* Box brings such a file up to date before it answers. */
static bool is_drafted(long number, long third, long fifth)
{
    return number == SYS_statx
               ? ((struct statx *)fifth)->stx_atime.tv_sec == FILE_DRAFTED_ACCESS_TIME
               : number == SYS_newfstatat &&
                     ((struct stat *)third)->st_atime == FILE_DRAFTED_ACCESS_TIME;
}

static long call(long number, int dir, const char *path, long third, long fourth, long fifth)
{
    long r = syscall(number, dir, path, third, fourth, fifth, 0L);
    if (r >= 0 ? is_drafted(number, third, fifth) && kernel_answers_alone()
               : (errno == ENOENT && miss_needs_box(dir, path)) ||
                     (errno == EACCES && is_refused_in_proc(path)))
        r = syscall(number, dir, path, third, fourth, fifth, (long)MARK_FOR_BOX);
    return r;
}

#define STAT_CALLS(suffix)                                                                   \
    int stat##suffix(const char *file, struct stat##suffix *buf)                             \
    {                                                                                        \
        return (int)call(SYS_newfstatat, AT_FDCWD, file, (long)buf, 0, 0);                   \
    }                                                                                        \
    int lstat##suffix(const char *file, struct stat##suffix *buf)                            \
    {                                                                                        \
        return (int)call(SYS_newfstatat, AT_FDCWD, file, (long)buf, AT_SYMLINK_NOFOLLOW, 0); \
    }                                                                                        \
    int fstatat##suffix(int fd, const char *file, struct stat##suffix *buf, int flag)        \
    {                                                                                        \
        return (int)call(SYS_newfstatat, fd, file, (long)buf, flag, 0);                      \
    }
STAT_CALLS()
STAT_CALLS(64)

int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    return (int)call(SYS_statx, dirfd, path, flags, mask, (long)buf);
}

ssize_t readlinkat(int fd, const char *path, char *buf, size_t len)
{
    return call(SYS_readlinkat, fd, path, (long)buf, (long)len, 0);
}

ssize_t readlink(const char *path, char *buf, size_t len)
{
    return call(SYS_readlinkat, AT_FDCWD, path, (long)buf, (long)len, 0);
}
