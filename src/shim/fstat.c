/* Loaded into every dynamically linked program. Some versions of glibc implement fstat with a
 * call that also takes a path, which the filter must hand to the mediator. This one it lets by. */
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/wire/file_copy.h"

/* `cp` skips a file that is another after the open than before. */
static void show_original(int fd, struct stat *buf)
{
    static const char prefix[] = "/memfd:" FILE_COPY_NAME ":";
    if (fcntl(fd, F_GET_SEALS) < 0)
        return;
    char link[32], name[96] = "", *end;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (syscall(SYS_readlinkat, AT_FDCWD, link, name, sizeof(name) - 2) < 0 ||
        strncmp(name, prefix, strlen(prefix)) != 0)
        return;
    buf->st_dev = strtoull(&name[strlen(prefix)], &end, 10);
    buf->st_ino = strtoull(&end[1], NULL, 10);
    buf->st_nlink = 1;
}

int fstat(int fd, struct stat *buf)
{
    int r = (int)syscall(SYS_fstat, fd, buf), cause = errno;
    if (r == 0 && buf->st_nlink == 0 && S_ISREG(buf->st_mode))
        show_original(fd, buf);
    errno = cause;
    return r;
}

int fstat64(int fd, struct stat64 *buf)
{
    return fstat(fd, (struct stat *)buf);
}
