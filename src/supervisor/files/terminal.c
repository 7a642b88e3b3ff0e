#include "supervisor/files/terminal.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"

enum {
    SPECIAL_MAJOR = 5,    /* of /dev/tty, /dev/console and /dev/ptmx */
    TERMINAL_MAJOR = 136, /* of /dev/pts/N */
};

int terminal_find(const struct inheritance *inheritance)
{
    for (size_t i = 0; i < inheritance->fd_count; i++) {
        int fd = inheritance->fds[i];
        struct stat status;
        /* To open one of the special devices again would give another terminal. */
        if (isatty(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && fstat(fd, &status) == 0 &&
            major(status.st_rdev) != SPECIAL_MAJOR)
            return fd;
    }
    return -ENXIO;
}

int terminal_keep(const struct inheritance *inheritance)
{
    int fd = inheritance ? terminal_find(inheritance) : -ENXIO;
    return fd < 0 ? fd : own_fd_reopen(fd, O_PATH);
}

void terminal_note_caller(const struct caller *caller)
{
    struct mediator *mediator = caller->mediator;
    if (mediator->terminal >= 0 && mediator->session == 0)
        mediator->session = getsid(caller_thread(caller));
}

bool target_is_terminal(const struct target *target)
{
    return target_is(target, S_IFCHR) && major(target->status.st_rdev) == TERMINAL_MAJOR;
}

bool target_is_dev_tty(const struct target *target)
{
    return target_is(target, S_IFCHR) && target->status.st_rdev == makedev(SPECIAL_MAJOR, 0);
}

int terminal_open_for(const struct caller *caller, const struct target *dev_tty, int flags)
{
    const struct mediator *mediator = caller->mediator;
    pid_t session = getsid(caller_thread(caller));
    dev_t terminal;
    int r = caller_terminal(caller, &terminal);
    struct stat given;
    if (session == mediator->session && fstat(mediator->terminal, &given) == 0 &&
        (r == -ENXIO || (r == 0 && terminal == given.st_rdev)))
        return own_fd_reopen(mediator->terminal, flags);
    if (r < 0)
        return r;
    if (session == getsid(0))
        return own_fd_reopen(dev_tty->fd, flags);
    if (major(terminal) != TERMINAL_MAJOR)
        return -ENXIO;

    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/dev/pts/%u", minor(terminal));
    AUTO_CLOSE int fd = mounts_open_in_view(mediator, path.text);
    return fd < 0 ? -ENXIO : own_fd_reopen(fd, flags);
}
