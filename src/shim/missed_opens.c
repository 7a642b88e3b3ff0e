/* Loaded into the dynamically linked programs of the agent and of tools, whose opens Box may not
 * see. The C library has a second name for each function that is replaced here. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/wire/shell_call.h"
#include "shim/misses.h"

int original_open(const char *path, int flags, ...) __asm__("__open");
FILE *original_fopen(const char *path, const char *mode) __asm__("_IO_fopen");

static void report_if_missed(int dir, const char *path)
{
    if (errno != ENOENT || !miss_needs_box(dir, path))
        return;
    struct stat ignored;
    syscall(SYS_newfstatat, dir, path, &ignored, 0, 0, (long)MARK_FOR_BOX);
    errno = ENOENT;
}

static int open_at(int dir, const char *path, int flags, va_list *rest)
{
    bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(*rest, mode_t) : 0;
    int fd = dir == AT_FDCWD ? original_open(path, flags, mode)
                             : (int)syscall(SYS_openat, dir, path, flags, mode);
    if (fd < 0)
        report_if_missed(dir, path);
    return fd;
}

int wrapped_open(const char *path, int flags, ...) __asm__("open");
int wrapped_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));
int wrapped_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_at(AT_FDCWD, path, flags, &rest);
    va_end(rest);
    return fd;
}

int wrapped_openat(int dir, const char *path, int flags, ...) __asm__("openat");
int wrapped_openat64(int dir, const char *path, int flags, ...) __asm__("openat64")
    __attribute__((alias("openat")));
int wrapped_openat(int dir, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_at(dir, path, flags, &rest);
    va_end(rest);
    return fd;
}

FILE *wrapped_fopen(const char *path, const char *mode) __asm__("fopen");
FILE *wrapped_fopen64(const char *path, const char *mode) __asm__("fopen64")
    __attribute__((alias("fopen")));
FILE *wrapped_fopen(const char *path, const char *mode)
{
    FILE *file = original_fopen(path, mode);
    if (!file)
        report_if_missed(AT_FDCWD, path);
    return file;
}
