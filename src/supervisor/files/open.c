#include <signal.h>

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/absence.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/permits.h"
#include "supervisor/files/shield.h"
#include "supervisor/files/terminal.h"
#include "supervisor/files/workers.h"

enum {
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
    return !mediator->backend.performs_all && mediator->view->floor_holds_opens && target->region &&
           !target->region->decided && !target->region->follows_name &&
           !(wanted & ~target->region->floor) && !target->is_covered && target->open_file < 0 &&
           !(target_is_dev_tty(target) && mediator->terminal >= 0);
}

struct reopening {
    int fd, flags;
};

static int reopen(void *context)
{
    const struct reopening *reopening = context;
    return own_fd_reopen(reopening->fd, reopening->flags);
}

int reopen_target(struct caller *caller, const struct target *target, int flags)
{
    bool may_wait = !(flags & O_NONBLOCK);
    if (may_wait && target_is(target, S_IFREG)) {
        AUTO_CLOSE int fd = own_fd_reopen(target->fd, flags | O_NONBLOCK);
        int r = fd < 0 ? fd : or_errno(fcntl(fd, F_SETFL, flags));
        if (r != -EWOULDBLOCK) /* a lease */
            return r < 0 ? r : take_fd(&fd);
    } else if (!may_wait || !target_is(target, S_IFIFO)) {
        return own_fd_reopen(target->fd, flags);
    }
    return workers_wait_for(caller, reopen, &(struct reopening){ target->fd, flags });
}

int open_give(struct caller *caller, int fd, int flags)
{
    if (fd < 0)
        return fd;
    /* The caller has to run before it has the descriptor. */
    names_release(caller);
    bool is_answer = !caller->denial && !permits_are_observed(caller);
    int number = caller_add_fd(caller, fd, flags & O_CLOEXEC, is_answer);
    caller->is_answered = is_answer && number >= 0;
    return number;
}

static int prepare_existing(struct operation *operation)
{
    const struct open_call *call = operation->open_call;
    struct target *target = operation->target;
    int flags = call->flags;
    if (target->fd < 0)
        return target->fd;
    if (could_map_set_id_file(target, flags))
        return -EPERM;
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return -EEXIST;
    if (target_is(target, S_IFLNK))
        return flags & O_DIRECTORY ? -ENOTDIR : -ELOOP;
    if (target_is(target, S_IFDIR) && (flags & O_CREAT))
        return -EISDIR;

    unsigned wanted = access_wanted(target, flags);
    if (!(wanted & ~target->held)) {
        fd_close(&target->fd);
        target->fd = take_fd(&target->open_file);
        return 0;
    }
    /* Only a device that is named by itself may be opened. */
    if (target_is(target, S_IFBLK) ||
        (target_is(target, S_IFCHR) && target_is_in(target, REGION_HOST) &&
         !text_equal(target->path, target->region->path)))
        return -EACCES;
    /* Only a regular file needs a writable mount. */
    if ((wanted & ACCESS_WRITE) && target_is(target, S_IFREG))
        return mounts_make_writable(target);
    return mounts_move_to_live(operation->caller->mediator, target);
}

/* The content goes only once the caller has its descriptor, for which it may have no room. */
static int open_and_truncate(struct operation *operation, int flags)
{
    struct caller *caller = operation->caller;
    const struct target *target = operation->target;
    AUTO_CLOSE int fd = reopen_target(caller, target, flags & FILE_FLAGS & ~O_TRUNC);
    if (fd < 0)
        return fd;
    bool is_writable = !slips_past_landlock(flags);
    AUTO_CLOSE int writer =
        is_writable ? -1 : reopen_target(caller, target, O_WRONLY | (flags & O_NONBLOCK));
    if (!is_writable && writer < 0)
        return writer;
    int given = shield_note_opened(operation, fd);
    names_release(caller);
    int number = given < 0 ? given : caller_add_fd(caller, given, flags & O_CLOEXEC, false);
    int r = number < 0 ? number : or_errno(ftruncate(is_writable ? given : writer, 0));
    return r < 0 ? r : number;
}

static int open_existing(struct operation *operation)
{
    const struct open_call *call = operation->open_call;
    const struct target *target = operation->target;
    struct caller *caller = operation->caller;
    if (target->is_listing)
        return open_give(caller, target->fd, call->flags);
    if (target_is(target, S_IFREG) && (call->flags & O_TRUNC))
        return open_and_truncate(operation, call->flags);
    int flags = call->flags & FILE_FLAGS;
    AUTO_CLOSE int fd = target_is_dev_tty(target) ? terminal_open_for(caller, target, flags)
                                                  : reopen_target(caller, target, flags);
    const struct mediator *mediator = caller->mediator;
    int r = fd >= 0 && mediator->backend.note_opened
                ? mediator->backend.note_opened(mediator, target, fd)
                : 0;
    return r < 0 ? r : open_give(caller, shield_note_opened(operation, fd), call->flags);
}

static int prepare_creation(struct operation *operation)
{
    const struct open_call *call = operation->open_call;
    struct target *target = operation->target;
    if (call->flags & O_DIRECTORY)
        return -EINVAL;
    target->parent = mounts_open_parent(operation->caller->mediator, target);
    return target->parent < 0 ? target->parent : target->ends_in_slash ? -EISDIR : 0;
}

/* Removes a new file that its caller had no room for, unless someone else has found it meanwhile.
 */
static void take_back(struct caller *caller, const struct target *target, int fd)
{
    names_hold_alone(caller);
    const char *name = path_last_name(target->path);
    /* Only a file that nobody else has open can be leased. Nothing here minds that signal. */
    fcntl(fd, F_SETSIG, SIGURG);
    struct stat made, named;
    if (or_errno(fcntl(fd, F_SETLEASE, F_WRLCK)) != -EAGAIN && fstat(fd, &made) == 0 &&
        made.st_size == 0 && fstatat(target->parent, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
        same_file(&made, &named))
        unlinkat(target->parent, name, 0);
}

static int create(struct operation *operation)
{
    const struct open_call *call = operation->open_call;
    const struct target *target = operation->target;
    AUTO_CLOSE int fd =
        or_errno(openat(target->parent, path_last_name(target->path),
                        (call->flags & FILE_FLAGS) | O_CREAT | O_EXCL | O_CLOEXEC, call->mode));
    /* Whatever has appeared there since was not judged. */
    if (fd == -EEXIST && !(call->flags & O_EXCL))
        return CHANGED_MEANWHILE;
    int r = operation_note_made(operation, target->parent, fd, call->mode);
    int number =
        open_give(operation->caller, shield_note_opened(operation, r < 0 ? r : fd), call->flags);
    if (fd >= 0 && number == -EMFILE)
        take_back(operation->caller, target, fd);
    return number;
}

static int create_nameless(struct operation *operation)
{
    const struct open_call *call = operation->open_call;
    int flags = call->flags & (FILE_FLAGS | O_TMPFILE | O_EXCL);
    int r = mounts_make_writable(operation->target);
    AUTO_CLOSE int fd =
        r < 0 ? r : or_errno(openat(operation->target->fd, ".", flags | O_CLOEXEC, call->mode));
    r = operation_note_made(operation, operation->target->fd, fd, call->mode);
    return open_give(operation->caller, r < 0 ? r : fd, call->flags);
}

static int prepare_nothing(struct operation *operation)
{
    (void)operation;
    return 0;
}

static void add_effects(struct operation *operation, unsigned wanted)
{
    const struct target *target = operation->target;
    enum effect_check check = wanted & ~target->held ? CHECK_ALL : CHECK_NOTHING;
    if (wanted & ACCESS_LIST)
        operation_add(operation, target, FS_ENUMERATE, check);
    if (wanted & ACCESS_READ)
        operation_add(operation, target, FS_READ_CONTENT, check);
    if (wanted & ACCESS_WRITE)
        operation_add(operation, target, FS_WRITE_CONTENT, check);
}

int call_open(struct caller *caller, struct path_argument path, int flags, mode_t mode)
{
    path.creates = (flags & O_CREAT) && !(flags & O_PATH);
    if ((flags & O_NOFOLLOW) || (path.creates && (flags & O_EXCL)))
        path.flags = AT_SYMLINK_NOFOLLOW;
    if ((flags & (FILE_FLAGS | O_CREAT | O_TMPFILE | O_PATH) & ~O_NONBLOCK) == O_DIRECTORY)
        path.listing_flags = flags & FILE_FLAGS;
    /* Such a descriptor cannot be injected. One that a race has won gives metadata and no more. */
    const struct mediator *mediator = caller->mediator;
    if (flags & O_PATH)
        return mediates_paths(mediator)
                   ? inspect_file(caller, path, FS_READ_METADATA,
                                  mediator->backend.give_path ?: operation_continue, &flags)
                   : caller_continue(caller);

    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_read_typed(caller, path, &target);
    if (!mediates_paths(mediator) && !slips_past_landlock(flags) &&
        (r < 0 || !text_equal(target.typed, "/dev/tty")))
        return caller_continue(caller);
    if (r == 0)
        r = target_find_typed(caller, path, &target);
    if (r < 0)
        return r;
    absence_reach_file(caller, &target, path.creates ? REACHING_TO_CREATE : REACHING_TO_OPEN);
    /* Programs fall back to a file with a name, which the policy can judge. */
    if (makes_nameless_file(flags) && judge_is_decided(caller->mediator, &target))
        return -EOPNOTSUPP;
    unsigned wanted = access_wanted(&target, flags);
    if ((wanted & ~target.held) && !target_has_name(&target))
        return -EACCES;

    struct open_call call = { flags, mode };
    struct operation operation = { .caller = caller, .target = &target, .open_call = &call };
    add_effects(&operation, wanted);
    bool creates =
        path.creates && (target.fd == -ENOENT || (target.ends_in_slash && !target.final_dots));
    if (!slips_past_landlock(flags) && !could_map_set_id_file(&target, flags) &&
        kernel_may_open(caller->mediator, &target, wanted)) {
        operation.prepare = creates ? prepare_nothing : NULL;
        operation.act = operation_continue;
    } else if (makes_nameless_file(flags)) {
        operation.act = create_nameless;
        operation.takes_umask = true;
    } else if (creates) {
        operation.prepare = prepare_creation;
        operation.act = create;
        operation.takes_umask = true;
    } else {
        operation.prepare = prepare_existing;
        operation.act = open_existing;
    }
    return operation_run(&operation);
}
