/* Loaded into every dynamically linked program. Some versions of glibc implement fstat with a
 * call that also takes a path, which the filter must hand to the mediator. This one it lets by. */
#undef _FILE_OFFSET_BITS
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int fstat(int fd, struct stat *buf)
{
    return (int)syscall(SYS_fstat, fd, buf);
}

int fstat64(int fd, struct stat64 *buf)
{
    return (int)syscall(SYS_fstat, fd, buf);
}
