/* Loaded into the dynamically linked programs of commands. Where the policy permits every listing,
 * the kernel opens a directory alone. What it refuses is repeated for Box, which says why. */
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/wire/shell_call.h"
#include "shim/misses.h"

static int open_directory(int dir, const char *path, int flags)
{
    long fd = syscall(SYS_openat, dir, path, flags, (long)MARK_FOR_KERNEL, 0, 0L);
    if (fd < 0 && kernel_answers_alone())
        fd = syscall(SYS_openat, dir, path, flags, 0, 0, 0L);
    return (int)fd;
}

DIR *opendir(const char *name)
{
    int fd = open_directory(AT_FDCWD, name, O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !directory)
        close(fd);
    return directory;
}

int wrapped_openat(int dir, const char *path, int flags, ...) __asm__("openat");
int wrapped_openat64(int dir, const char *path, int flags, ...) __asm__("openat64")
    __attribute__((alias("openat")));
int wrapped_openat(int dir, const char *path, int flags, ...)
{
    if ((flags & LISTING_FLAGS_MASK) == O_DIRECTORY)
        return open_directory(dir, path, flags);
    va_list rest;
    va_start(rest, flags);
    bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (int)syscall(SYS_openat, dir, path, flags, mode, 0, 0L);
}
