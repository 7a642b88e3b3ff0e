#include "supervisor/files/direct.h"

#include <linux/openat2.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"

/* An absolute path or link would start from Box's root, and RESOLVE_BENEATH refuses both. */
static int open_object(const struct caller *caller, struct path_argument argument,
                       const char *typed)
{
    if (typed[0] == '/')
        return -EXDEV;
    AUTO_CLOSE int base = typed[0] && argument.dir == AT_FDCWD
                              ? caller_open_working_directory(caller)
                              : caller_descriptor(caller, argument.dir);
    if (base < 0)
        return base;
    if (!typed[0])
        return argument.is_descriptor && (fcntl(base, F_GETFL) & O_PATH) ? -EBADF : take_fd(&base);
    return file_open(base, typed, O_PATH | (argument.flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0),
                     0, RESOLVE_BENEATH | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS);
}

static bool are_on_one_mount(int a, int b)
{
    struct statx first, second;
    return statx(a, "", AT_EMPTY_PATH, STATX_MNT_ID, &first) == 0 &&
           statx(b, "", AT_EMPTY_PATH, STATX_MNT_ID, &second) == 0 &&
           (first.stx_mask & second.stx_mask & STATX_MNT_ID) &&
           first.stx_mnt_id == second.stx_mnt_id;
}

/* What has been moved out of its mount's tree is described as "/", which no such region holds. */
static const struct region *writable_region_of(const struct mediator *mediator, int object,
                                               char ret_path[PATH_MAX])
{
    if (own_fd_describe(object, ret_path) < 0 || ret_path[0] != '/')
        return NULL;
    const struct region *region = view_find(mediator->view, ret_path);
    if (!region || !(region->floor & ACCESS_WRITE) ||
        (region->kind != REGION_HOST && !region_is_private_tree(region)))
        return NULL;
    AUTO_CLOSE int top = mounts_open_in_view(mediator, region->path);
    return top >= 0 && are_on_one_mount(top, object) ? region : NULL;
}

int direct_find(struct caller *caller, struct path_argument argument, struct target *target)
{
    const struct mediator *mediator = caller->mediator;
    int r = target_read_typed(caller, argument, target);
    if (r < 0)
        return r;
    if (serves_commands(mediator) || mediates_paths(mediator))
        return target_find_typed(caller, argument, target);

    AUTO_CLOSE int object = open_object(caller, argument, target->typed);
    if (object >= 0 && fstat(object, &target->status) == 0)
        target->region = writable_region_of(mediator, object, target->path);
    if (!target->region)
        return target_find_typed(caller, argument, target);
    target->fd = take_fd(&object);
    return caller_is_waiting(caller) ? 0 : -ESRCH;
}
