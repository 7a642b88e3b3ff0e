#include "supervisor/files/entries.h"

#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/pointee.h"

int entry_open(const struct mediator *mediator, struct target *target)
{
    /* The kernel protects a mount point only from those who share its namespace. */
    if (!target->region || text_equal(target->region->path, target->path) ||
        view_has_region_beneath(mediator->view, target->path))
        return -EBUSY;
    const char *name = path_last_name(target->path);
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    snprintf(target->entry_name, sizeof(target->entry_name), "%s%s", name,
             target->ends_in_slash ? "/" : "");
    target->parent = mounts_open_parent(mediator, target);
    return target->parent < 0 ? target->parent : 0;
}

static int prepare_new(struct operation *operation)
{
    struct target *target = operation->target;
    return target->fd >= 0 ? -EEXIST : entry_open(operation->caller->mediator, target);
}

int entry_make(struct caller *caller, struct target *target, enum fs_operation kind,
               int (*make)(struct operation *operation), const void *arguments)
{
    return operation_run(&(struct operation){ .caller = caller,
                                              .target = target,
                                              .effects = { { .target = target, .kind = kind } },
                                              .prepare = prepare_new,
                                              .act = make,
                                              .arguments = arguments,
                                              .takes_umask = true });
}

static int make_directory(struct operation *operation)
{
    const mode_t *mode = operation->arguments;
    int r = or_errno(mkdirat(operation->target->parent, operation->target->entry_name, *mode));
    return operation_note_entry(operation, r, *mode);
}

int call_mkdir(struct caller *caller, struct path_argument path, mode_t mode)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_read_typed(caller, path, &target);
    /* A new repository changes the roles of the files around it. */
    if (r == 0 && strstr(target.typed, ".git"))
        names_hold_alone(caller);
    if (r >= 0)
        r = target_find_typed(caller, path, &target);
    if (r < 0)
        return r;
    /* `mkdir -p` tries every ancestor, and only learns that it is there. */
    return entry_make(caller, &target,
                      target_is(&target, S_IFDIR) ? FS_READ_METADATA : FS_CREATE_DIR,
                      make_directory, &mode);
}

static int make_node(struct operation *operation)
{
    const mode_t *mode = operation->arguments;
    int r = or_errno(mknodat(operation->target->parent, operation->target->entry_name, *mode, 0));
    return operation_note_entry(operation, r, *mode);
}

/* The filter has refused devices. */
int call_mknod(struct caller *caller, struct path_argument path, mode_t mode)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    return r < 0 ? r : entry_make(caller, &target, FS_WRITE_CONTENT, make_node, &mode);
}

static int make_symlink(struct operation *operation)
{
    const struct target *link = operation->target;
    return or_errno(symlinkat(operation->arguments, link->parent, link->entry_name));
}

/* Only its path and region are set. */
static int find_pointee(struct caller *caller, const struct target *link, const char *text,
                        struct target *pointee)
{
    AUTO_FREE char *path = NULL;
    int r = pointee_find(link->path, text, &path);
    if (r == -EXDEV) {
        denials_note(caller, link->path,
                     "a link cannot lead through a process's directory or descriptor in /proc, "
                     "because that could be any file");
        return -EACCES;
    }
    if (r < 0)
        return r;
    snprintf(pointee->path, sizeof(pointee->path), "%s", path);
    pointee->region = view_find(caller->mediator->view, path);
    return 0;
}

int call_symlink(struct caller *caller, uint64_t text, struct path_argument path)
{
    char content[PATH_MAX];
    int r = caller_read_string(caller, text, content, sizeof(content));
    if (r <= 0)
        return r < 0 ? r : -ENOENT;
    AUTO_TARGET struct target link = TARGET_INIT;
    r = target_find(caller, path, &link);
    if (r < 0)
        return r;

    struct operation operation = { .caller = caller,
                                   .target = &link,
                                   .prepare = prepare_new,
                                   .act = make_symlink,
                                   .arguments = content };
    /* Each use of a link is decided on where it leads, but programs outside follow it too. */
    AUTO_TARGET struct target pointee = TARGET_INIT;
    if (judge_is_decided(caller->mediator, &link)) {
        r = find_pointee(caller, &link, content, &pointee);
        if (r < 0)
            return r;
        operation_add(&operation, &pointee, FS_SYMLINK, CHECK_IMPLIED);
        operation_add(&operation, &pointee, FS_READ_CONTENT, CHECK_IMPLIED);
    }
    operation_add(&operation, &link, FS_SYMLINK, CHECK_ALL);
    return operation_run(&operation);
}

static int prepare_removal(struct operation *operation)
{
    const int *flags = operation->arguments;
    struct target *target = operation->target;
    if (target->fd < 0)
        return target->fd;
    if (target->final_dots)
        return !*flags ? -EISDIR : target->final_dots == 2 ? -ENOTEMPTY : -EINVAL;
    return entry_open(operation->caller->mediator, target);
}

static int remove_entry(struct operation *operation)
{
    const int *flags = operation->arguments;
    return or_errno(unlinkat(operation->target->parent, operation->target->entry_name, *flags));
}

int call_remove(struct caller *caller, struct path_argument path, int flags)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r < 0)
        return r;
    return operation_run(&(struct operation){
        .caller = caller,
        .target = &target,
        .effects = { { .target = &target, .kind = flags ? FS_REMOVE_DIR : FS_REMOVE_FILE } },
        .prepare = prepare_removal,
        .act = remove_entry,
        .arguments = &flags });
}
