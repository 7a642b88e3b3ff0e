/* Calls that turn on signal-driven input. A terminal sends those signals to its foreground job,
 * in whatever PID namespace, so they are performed here on a descriptor that is known not to be
 * one. */
#include <sys/ioctl.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"

int call_set_flags(struct caller *caller, int fd, int flags)
{
    AUTO_CLOSE int file = caller_descriptor(caller, fd);
    if (file < 0)
        return file;
    return isatty(file) ? -EPERM : or_errno(fcntl(file, F_SETFL, flags));
}

int call_set_async(struct caller *caller, int fd, uint64_t is_on)
{
    AUTO_CLOSE int file = caller_descriptor(caller, fd);
    int value = 0;
    int r = file < 0 ? file : caller_read(caller, is_on, &value, sizeof(value));
    if (r < 0)
        return r;
    return value && isatty(file) ? -EPERM : or_errno(ioctl(file, FIOASYNC, &value));
}
