/* Calls that give a file another name, and so perhaps other rules. */
#include <stdio.h>

#include "lib/base/file.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/entries.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/project/project.h"

/* EXDEV is what the kernel says too, and makes programs copy instead. */
static int check_gains_nothing(const struct target *from, const struct target *to)
{
    const struct region *old = from->region, *new = to->region;
    if (!old || !new || old->decided != new->decided || old->kind != new->kind)
        return -EXDEV;
    return new->access & ~old->access & ~(unsigned)ACCESS_STAT ? -EXDEV : 0;
}

/* In the kernel's order. */
static int check_can_move(const struct target *from, const struct target *to, bool replaces)
{
    if (from->final_dots || to->final_dots)
        return from->final_dots || replaces ? -EBUSY : -EEXIST;
    if (from->fd < 0)
        return from->fd;
    if (to->fd < 0 && to->fd != -ENOENT)
        return to->fd;
    return to->fd >= 0 && !replaces ? -EEXIST : check_gains_nothing(from, to);
}

static int prepare_rename(struct operation *operation)
{
    const struct mediator *mediator = operation->caller->mediator;
    const unsigned *flags = operation->arguments;
    struct target *from = operation->target, *to = operation->new_name;
    int r = from->final_dots ? 0 : entry_open(mediator, from);
    if (r == 0 && !to->final_dots)
        r = entry_open(mediator, to);
    return r < 0 ? r : check_can_move(from, to, !*flags);
}

static int move(struct operation *operation)
{
    const unsigned *flags = operation->arguments;
    const struct target *from = operation->target, *to = operation->new_name;
    return or_errno(renameat2(from->parent, from->entry_name, to->parent, to->entry_name, *flags));
}

int call_rename(struct caller *caller, struct path_argument from, struct path_argument to,
                unsigned flags)
{
    /* An exchange would move the other file too, and a whiteout is a device. */
    if (flags & ~(unsigned)RENAME_NOREPLACE)
        return -EINVAL;
    names_hold_alone(caller);
    AUTO_TARGET struct target source = TARGET_INIT;
    AUTO_TARGET struct target destination = TARGET_INIT;
    source.is_moving = true;
    int r = target_find(caller, from, &source);
    if (r == 0)
        r = target_find(caller, to, &destination);
    if (r < 0)
        return r;

    struct operation operation = { .caller = caller,
                                   .target = &source,
                                   .new_name = &destination,
                                   .prepare = prepare_rename,
                                   .act = move,
                                   .arguments = &flags };
    operation_add(&operation, &source, FS_RENAME, CHECK_ALL);
    /* The lists let a write-only file move among write-only paths; the policy wants a read. */
    operation_add(&operation, &source, FS_READ_CONTENT, CHECK_POLICY);
    if (!flags && destination.fd >= 0)
        operation_add(&operation, &destination,
                      target_is(&destination, S_IFDIR) ? FS_REMOVE_DIR : FS_REMOVE_FILE, CHECK_ALL);
    operation_add(&operation, &destination, FS_RENAME, CHECK_ALL);
    return operation_run(&operation);
}

static bool can_be_linked(const struct mediator *mediator, const struct target *source)
{
    /* Of files with no name, the kernel links only those made with O_TMPFILE. */
    if (!target_has_name(source))
        return source->status.st_nlink == 0 && (source->held & ACCESS_WRITE);
    return judge_is_decided(mediator, source) || source->fd < 0 || !source->region ||
           (source->region->access & ACCESS_WRITE);
}

static int prepare_link(struct operation *operation)
{
    struct target *from = operation->target, *to = operation->new_name;
    if (from->fd < 0)
        return from->fd;
    int r = to->fd >= 0 ? -EEXIST : entry_open(operation->caller->mediator, to);
    if (r == 0 && target_has_name(from))
        r = check_gains_nothing(from, to);
    return r < 0 ? r : mounts_make_writable(from);
}

static int make_link(struct operation *operation)
{
    const struct target *to = operation->new_name;
    return or_errno(linkat(own_fd_directory(), own_fd_name(operation->target->fd).text, to->parent,
                           to->entry_name, AT_SYMLINK_FOLLOW));
}

int call_link(struct caller *caller, struct path_argument from, struct path_argument to)
{
    AUTO_TARGET struct target source = TARGET_INIT;
    AUTO_TARGET struct target destination = TARGET_INIT;
    int r = target_find(caller, from, &source);
    if (r == 0)
        r = target_find(caller, to, &destination);
    if (r < 0)
        return r;
    /* libgit2 tries a link before it renames its lock, and only the rename can be reviewed. */
    if (!can_be_linked(caller->mediator, &source) ||
        project_owns_lock(caller->mediator->rules->project, source.fd))
        return -EXDEV;

    struct operation operation = { .caller = caller,
                                   .target = &source,
                                   .new_name = &destination,
                                   .prepare = prepare_link,
                                   .act = make_link };
    if (target_has_name(&source)) {
        operation_add(&operation, &source, FS_READ_CONTENT, CHECK_POLICY);
        operation_add(&operation, &source, FS_WRITE_CONTENT, CHECK_ALL);
    }
    if (source.fd >= 0)
        operation_add(&operation, &destination, FS_WRITE_CONTENT, CHECK_ALL);
    return operation_run(&operation);
}
