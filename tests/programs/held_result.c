/* Preloaded into `box`. Once the file $HOLD_FILE.open or $HOLD_FILE.write exists, the next thread
 * that opens a process's memory, or that writes a result there, renames it to $HOLD_FILE. It then
 * waits until that is removed. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void hold(const char *step)
{
    const char *held = getenv("HOLD_FILE") ?: "";
    char armed[PATH_MAX];
    snprintf(armed, sizeof(armed), "%s.%s", held, step);
    for (int r = rename(armed, held); r == 0; r = access(held, F_OK))
        usleep(1000);
}

static void hold_result(const void *bytes, size_t len)
{
    if (len == strlen("result") && memcmp(bytes, "result", len) == 0)
        hold("write");
}

int open(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (strcmp(basename(file), "mem") == 0)
        hold("open");
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}

ssize_t pwrite(int fd, const void *buf, size_t nbytes, off_t offset)
{
    hold_result(buf, nbytes);
    return syscall(SYS_pwrite64, fd, buf, nbytes, offset);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
                          const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
    hold_result(lvec->iov_base, lvec->iov_len);
    return syscall(SYS_process_vm_writev, pid, lvec, liovcnt, rvec, riovcnt, flags);
}
