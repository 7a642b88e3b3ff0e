#include "supervisor/files/live.h"

#include <linux/openat2.h>

#include "lib/base/file.h"

int live_open_with(const struct mediator *mediator, const char *path, int flags)
{
    if (mediator->backend.open)
        return mediator->backend.open(mediator, path, flags);
    return file_open(mediator->live_root, path[0] && path[1] ? &path[1] : ".", flags | O_NOFOLLOW,
                     0, RESOLVE_NO_SYMLINKS);
}

int live_open(const struct mediator *mediator, const char *path)
{
    return path[0] ? live_open_with(mediator, path, O_PATH) : -ENOENT;
}

int live_move_directory(const struct mediator *mediator, struct target *target)
{
    if (!serves_environment(mediator) || !target_is(target, S_IFDIR) || target->is_listing)
        return 0;
    AUTO_CLOSE int fd = live_open(mediator, target->path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !same_file(&status, &target->status))
        return fd == -EMFILE ? fd : CHANGED_MEANWHILE;
    fd_close(&target->fd);
    target->fd = take_fd(&fd);
    return 0;
}
