#include "supervisor/files/mounts.h"

#include <linux/openat2.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

static int open_exactly(int dir, const char *path)
{
    return file_open(dir, path, O_PATH | O_NOFOLLOW, 0, RESOLVE_NO_SYMLINKS);
}

/* `path` is empty or starts with a slash. */
static int open_beneath(int dir, const char *path)
{
    return open_exactly(dir, path[0] && path[1] ? &path[1] : ".");
}

int mounts_open_in_view(const struct mediator *mediator, const char *path)
{
    return mediator->backend.open ? mediator->backend.open(mediator, path, O_PATH)
                                  : open_beneath(mediator->root, path);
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
    return open_beneath(mediator->uncovered_root, target->path);
}

const struct region mounts_left_out = { .path = "/",
                                        .kind = REGION_HOST,
                                        .access = ACCESS_STAT | ACCESS_READ | ACCESS_WRITE,
                                        .decided = true };

int mounts_open_left_out(const char *path)
{
    return open_exactly(AT_FDCWD, path);
}

bool mounts_need_host(const struct region *region)
{
    return region && region->kind == REGION_HOST && (region->access & ACCESS_WRITE) &&
           (region->follows_name || !(region->floor & ACCESS_WRITE));
}

static int open_same_on_host(const char *path, const struct stat *expected)
{
    AUTO_CLOSE int fd = open_exactly(AT_FDCWD, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !same_file(&status, expected))
        return fd == -EMFILE ? fd : CHANGED_MEANWHILE;
    return take_fd(&fd);
}

int mounts_open_name_on_host(const char *path)
{
    return open_exactly(AT_FDCWD, path);
}

int mounts_open_on_host(const struct target *target)
{
    return open_same_on_host(target->path, &target->status);
}

int mounts_make_writable(struct target *target)
{
    if (target->fd < 0 || !mounts_need_host(target->region))
        return target->fd < 0 ? target->fd : 0;
    int fd = mounts_open_on_host(target);
    if (fd < 0)
        return fd;
    fd_close(&target->fd);
    target->fd = fd;
    return 0;
}

int mounts_open_parent(const struct mediator *mediator, const struct target *target)
{
    if (target->is_dead_end)
        return target->fd;
    AUTO_FREE char *path = path_parent(target->path);
    /* The view may have only made up the directory of a single file. */
    if (mounts_need_host(target->region) && target->region->follows_name)
        return open_exactly(AT_FDCWD, path);
    AUTO_CLOSE int parent = target->region == &mounts_left_out
                                ? mounts_open_left_out(path)
                                : mounts_open_in_view(mediator, path);
    struct stat status;
    int r = parent < 0 ? parent : or_errno(fstat(parent, &status));
    if (r < 0)
        return r;
    if (!S_ISDIR(status.st_mode))
        return -ENOTDIR;
    return mounts_need_host(target->region) ? open_same_on_host(path, &status) : take_fd(&parent);
}
