/* Calls that turn on signal-driven input, or choose its signal. A terminal sends those signals to
 * its foreground job, and any other file to its owner, in whatever PID namespace. So they are
 * performed here, on a descriptor that is known to be neither a terminal nor from outside. */
#include <sys/ioctl.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"

static bool could_signal_outside(int file)
{
    struct stat status;
    bool could = isatty(file) || fstat(file, &status) < 0;
    for (int fd = 0; fd <= STDERR_FILENO && !could; fd++)
        could = fd_is_file(fd, &status);
    return could;
}

int call_fcntl(struct caller *caller, int fd, int command, int value)
{
    AUTO_CLOSE int file = caller_descriptor(caller, fd);
    if (file < 0)
        return file;
    return could_signal_outside(file) ? -EPERM : or_errno(fcntl(file, command, value));
}

int call_set_async(struct caller *caller, int fd, uint64_t is_on)
{
    AUTO_CLOSE int file = caller_descriptor(caller, fd);
    int value = 0;
    int r = file < 0 ? file : caller_read(caller, is_on, &value, sizeof(value));
    if (r < 0)
        return r;
    return value && could_signal_outside(file) ? -EPERM : or_errno(ioctl(file, FIOASYNC, &value));
}
