#include <stdio.h>
#include <sys/sysmacros.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/workers.h"

#define CONTROLLING_TERMINAL makedev(5, 0)

enum {
    TERMINAL_MAJOR = 136, /* of /dev/pts/N */
    /* The flags that mean something once the object has been found. */
    FILE_FLAGS = O_ACCMODE | O_APPEND | O_TRUNC | O_NONBLOCK | O_SYNC | O_DSYNC | O_DIRECT |
                 O_NOATIME | O_ASYNC | O_DIRECTORY,
};

static bool makes_nameless_file(int flags)
{
    return (flags & O_TMPFILE) == O_TMPFILE;
}

static unsigned access_wanted(const struct target *target, int flags)
{
    int mode = flags & O_ACCMODE;
    bool creates = (flags & O_CREAT) && (target->fd < 0 || (flags & O_EXCL));
    bool lists =
        !makes_nameless_file(flags) && ((flags & O_DIRECTORY) || target_is(target, S_IFDIR));
    return (mode == O_WRONLY ? 0
            : lists          ? ACCESS_LIST
                             : ACCESS_READ) |
           (mode != O_RDONLY || (flags & O_TRUNC) || creates ? ACCESS_WRITE : 0);
}

static int judge_open(struct caller *caller, const struct target *target, unsigned wanted)
{
    int r = target_has_name(target) ? 0 : -EACCES;
    if (r == 0 && (wanted & ACCESS_LIST))
        r = judge(caller, target, FS_ENUMERATE);
    if (r == 0 && (wanted & ACCESS_READ))
        r = judge(caller, target, FS_READ_CONTENT);
    if (r == 0 && (wanted & ACCESS_WRITE))
        r = judge(caller, target, FS_WRITE_CONTENT);
    return r;
}

/* Landlock goes by the access mode, so it would let these through to any other path. */
static bool slips_past_landlock(int flags)
{
    int mode = flags & O_ACCMODE;
    return mode == O_ACCMODE || (mode == O_RDONLY && (flags & O_TRUNC));
}

/* Writing takes the bit away, but storing into a shared mapping does not. */
static bool could_map_set_id_file(const struct target *target, int flags)
{
    mode_t mode = target->status.st_mode;
    return (flags & O_ACCMODE) == O_RDWR && !(flags & O_TRUNC) && target_is(target, S_IFREG) &&
           ((mode & S_ISUID) || ((mode & S_ISGID) && (mode & S_IXGRP)));
}

static bool kernel_may_open(const struct mediator *mediator, const struct target *target,
                            unsigned wanted)
{
    return mediator->view->floor_holds_opens && target->region && !target->region->decided &&
           !(wanted & ~target->region->floor) && !target->is_covered && target->open_file < 0;
}

/* /dev/tty means the terminal of whoever opens it. */
static int open_controlling_terminal(struct caller *caller, const struct target *target, int flags)
{
    dev_t terminal;
    int r = caller_terminal(caller, &terminal);
    if (r < 0)
        return r;
    if (getsid(caller_thread(caller)) == getsid(0))
        return own_fd_reopen(target->fd, flags);
    if (major(terminal) != TERMINAL_MAJOR)
        return -ENXIO;

    struct fd_path path;
    snprintf(path.text, sizeof(path.text), "/dev/pts/%u", minor(terminal));
    AUTO_CLOSE int fd = mounts_open_in_view(caller->mediator, path.text);
    return fd < 0 ? -ENXIO : own_fd_reopen(fd, flags);
}

struct reopening {
    int fd, flags;
};

static int reopen(void *context)
{
    const struct reopening *reopening = context;
    return own_fd_reopen(reopening->fd, reopening->flags);
}

static int open_existing(struct caller *caller, struct target *target, int flags, unsigned wanted)
{
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return -EEXIST;
    if (target_is(target, S_IFLNK))
        return flags & O_DIRECTORY ? -ENOTDIR : -ELOOP;
    if (target_is(target, S_IFDIR) && (flags & O_CREAT))
        return -EISDIR;
    flags &= FILE_FLAGS;

    /* Only a regular file needs a writable mount. The view's mounts keep devices shut. */
    if (!(wanted & ~target->held)) {
        fd_close(&target->fd);
        target->fd = take_fd(&target->open_file);
    } else if ((wanted & ACCESS_WRITE) && target_is(target, S_IFREG)) {
        int r = mounts_make_writable(target);
        if (r < 0)
            return r;
    }
    if (target_is(target, S_IFCHR) && target->status.st_rdev == CONTROLLING_TERMINAL)
        return open_controlling_terminal(caller, target, flags);
    if (target_is(target, S_IFIFO) && !(flags & O_NONBLOCK))
        return workers_wait_for(caller, reopen, &(struct reopening){ target->fd, flags });
    return own_fd_reopen(target->fd, flags);
}

static int create(struct caller *caller, const struct target *target, int flags, mode_t mode)
{
    if (flags & O_DIRECTORY)
        return -EINVAL;
    AUTO_CLOSE int parent = mounts_open_parent(caller->mediator, target);
    int r = parent < 0 ? parent : target->ends_in_slash ? -EISDIR : caller_lend_umask(caller);
    if (r < 0)
        return r;
    /* Whatever has appeared there since was not judged. */
    int fd = or_errno(openat(parent, path_last_name(target->path),
                             (flags & FILE_FLAGS) | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return fd == -EEXIST && !(flags & O_EXCL) ? CHANGED_MEANWHILE : fd;
}

static int create_nameless(struct caller *caller, struct target *target, int flags, mode_t mode)
{
    int r = mounts_make_writable(target);
    if (r == 0)
        r = caller_lend_umask(caller);
    if (r < 0)
        return r;
    flags &= FILE_FLAGS | O_TMPFILE | O_EXCL;
    return or_errno(openat(target->fd, ".", flags | O_CLOEXEC, mode));
}

static int give(struct caller *caller, int fd, int flags)
{
    if (fd < 0)
        return fd;
    caller->opened = fd;
    caller->opened_closes_on_exec = flags & O_CLOEXEC;
    return 0;
}

int call_open(struct caller *caller, struct path_argument path, int flags, mode_t mode)
{
    path.creates = (flags & O_CREAT) && !(flags & O_PATH);
    if ((flags & O_NOFOLLOW) || (path.creates && (flags & O_EXCL)))
        path.flags = AT_SYMLINK_NOFOLLOW;
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r < 0)
        return r;

    /* Such a descriptor cannot be injected. One that a race has won gives metadata and no more. */
    if (flags & O_PATH) {
        r = judge_existing(caller, &target, FS_READ_METADATA);
        return r < 0 ? r : caller_continue(caller);
    }
    /* Programs fall back to a file with a name, which the policy can judge. */
    if (makes_nameless_file(flags) && judge_is_decided(caller->mediator, &target))
        return -EOPNOTSUPP;

    unsigned wanted = access_wanted(&target, flags);
    if (wanted & ~target.held) {
        r = judge_open(caller, &target, wanted);
        if (r < 0)
            return r;
    }
    bool creates =
        path.creates && (target.fd == -ENOENT || (target.ends_in_slash && !target.final_dots));
    if (target.fd < 0 && !creates)
        return target.fd;
    if (could_map_set_id_file(&target, flags))
        return -EPERM;
    if (!slips_past_landlock(flags) && kernel_may_open(caller->mediator, &target, wanted))
        return caller_continue(caller);
    if (makes_nameless_file(flags))
        return give(caller, create_nameless(caller, &target, flags, mode), flags);
    if (creates)
        return give(caller, create(caller, &target, flags, mode), flags);
    return give(caller, open_existing(caller, &target, flags, wanted), flags);
}
