#include "supervisor/files/mounts.h"

#include <linux/openat2.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

/* `path` is empty or starts with a slash. */
static int open_beneath(int root, const char *path, int flags)
{
    return file_open(root, path[0] && path[1] ? &path[1] : ".", flags | O_NOFOLLOW, 0,
                     RESOLVE_NO_SYMLINKS);
}

int mounts_open_in_view(const struct mediator *mediator, const char *path)
{
    return mediator->backend.open ? mediator->backend.open(mediator, path, O_PATH)
                                  : open_beneath(mediator->root, path, O_PATH);
}

int mounts_open_live(const struct mediator *mediator, const char *path, int flags)
{
    return mediator->backend.open ? mediator->backend.open(mediator, path, flags)
                                  : open_beneath(mediator->live_root, path, flags);
}

int mounts_name_in_view(const struct mediator *mediator, int len, char path[PATH_MAX])
{
    if (len < 0 || !mediator->backend.name)
        return len;
    mediator->backend.name(mediator, path);
    return (int)strlen(path);
}

int mounts_open_uncovered(const struct mediator *mediator, const struct target *target)
{
    return open_beneath(mediator->uncovered_root, target->path, O_PATH);
}

const struct region mounts_left_out = { .path = "/",
                                        .kind = REGION_HOST,
                                        .access = ACCESS_STAT | ACCESS_READ | ACCESS_WRITE,
                                        .decided = true };

bool mounts_need_host(const struct region *region)
{
    return region && region->kind == REGION_HOST && (region->access & ACCESS_WRITE) &&
           (region->follows_name || !(region->floor & ACCESS_WRITE));
}

int mounts_open_host(const char *path)
{
    return file_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0, RESOLVE_NO_SYMLINKS);
}

/* Takes `opened`, and returns it if it is the expected object. */
static int keep_if_same(int opened, const struct stat *expected)
{
    AUTO_CLOSE int fd = opened;
    if (!fd_is_file(fd, expected))
        return fd == -EMFILE ? fd : CHANGED_MEANWHILE;
    return take_fd(&fd);
}

int mounts_open_on_host(const struct target *target)
{
    return keep_if_same(mounts_open_host(target->path), &target->status);
}

static int replace_object(struct target *target, int fd)
{
    if (fd < 0)
        return fd;
    fd_close(&target->fd);
    target->fd = fd;
    return 0;
}

int mounts_make_writable(struct target *target)
{
    if (target->fd < 0 || !mounts_need_host(target->region))
        return target->fd < 0 ? target->fd : 0;
    return replace_object(target, mounts_open_on_host(target));
}

int mounts_move_to_live(const struct mediator *mediator, struct target *target)
{
    if (!serves_environment(mediator) || !target_is(target, S_IFDIR) || target->is_listing)
        return 0;
    int fd = target_has_name(target) ? mounts_open_live(mediator, target->path, O_PATH) : -ENOENT;
    return replace_object(target, keep_if_same(fd, &target->status));
}

int mounts_open_parent(const struct mediator *mediator, const struct target *target)
{
    if (target->is_dead_end)
        return target->fd;
    AUTO_FREE char *path = path_parent(target->path);
    /* The view may have only made up the directory of a single file. */
    if (mounts_need_host(target->region) && target->region->follows_name)
        return mounts_open_host(path);
    AUTO_CLOSE int parent = target->region == &mounts_left_out
                                ? mounts_open_host(path)
                                : mounts_open_in_view(mediator, path);
    struct stat status;
    int r = parent < 0 ? parent : or_errno(fstat(parent, &status));
    if (r < 0)
        return r;
    if (!S_ISDIR(status.st_mode))
        return -ENOTDIR;
    return mounts_need_host(target->region) ? keep_if_same(mounts_open_host(path), &status)
                                            : take_fd(&parent);
}
