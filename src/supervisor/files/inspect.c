/* Calls that learn about a file. Landlock does not cover them, so they are performed here wherever
 * the path points. */
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"

/* Leaves target->fd and target->status. A descriptor needs no decision, and so no name. */
static int find_for_stat(struct caller *caller, struct path_argument path, struct target *target)
{
    int r = target_read_typed(caller, path, target);
    if (r < 0)
        return r;
    if (r > 0) {
        target->fd = caller_descriptor(caller, path.dir);
        return target->fd < 0 ? target->fd : or_errno(fstat(target->fd, &target->status));
    }
    r = target_find_typed(caller, path, target);
    if (r < 0 || target->held)
        return r;
    return judge_existing(caller, target, FS_READ_METADATA);
}

int call_stat(struct caller *caller, struct path_argument path, uint64_t result)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = find_for_stat(caller, path, &target);
    return r < 0 ? r : caller_write(caller, result, &target.status, sizeof(target.status));
}

int call_statx(struct caller *caller, struct path_argument path, unsigned mask, uint64_t result)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    struct statx status;
    int r = find_for_stat(caller, path, &target);
    if (r == 0)
        r = or_errno(
            statx(target.fd, "", AT_EMPTY_PATH | (path.flags & AT_STATX_SYNC_TYPE), mask, &status));
    return r < 0 ? r : caller_write(caller, result, &status, sizeof(status));
}

int call_statfs(struct caller *caller, struct path_argument path, uint64_t result)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    struct statfs status;
    int r = find_for_stat(caller, path, &target);
    if (r == 0)
        r = mounts_make_writable(&target);
    if (r == 0)
        r = or_errno(fstatfs(target.fd, &status));
    return r < 0 ? r : caller_write(caller, result, &status, sizeof(status));
}

/* The answer comes from the lists and the file's mode, not from what the policy would say. */
int call_access(struct caller *caller, struct path_argument path, int mode)
{
    if (mode & ~(R_OK | W_OK | X_OK))
        return -EINVAL;
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = find_for_stat(caller, path, &target);
    if (r < 0)
        return r;

    const struct region *region = target.region;
    unsigned wanted = (mode & W_OK ? ACCESS_WRITE : 0) |
                      (mode & R_OK && !target_is(&target, S_IFDIR) ? ACCESS_READ : 0);
    if (region && (wanted & ~region->access & ~target.held))
        return -EACCES;

    /* The shell's mounts are also noexec, yet it can start what is there as a tool. */
    bool is_shell_tree = serves_commands(caller->mediator) && target_is_in(&target, REGION_HOST);
    bool asks_host =
        ((mode & W_OK) && mounts_need_host(region)) || ((mode & X_OK) && is_shell_tree);
    AUTO_CLOSE int fd = asks_host ? mounts_open_on_host(&target) : take_fd(&target.fd);
    if (fd < 0)
        return fd;
    if ((mode & X_OK) && serves_commands(caller->mediator) && region &&
        region_is_private_tree(region) && S_ISREG(target.status.st_mode) &&
        (target.status.st_mode & S_IXUSR))
        mode &= ~X_OK;
    return or_errno(syscall(SYS_faccessat2, fd, "", mode, AT_EMPTY_PATH | AT_EACCESS));
}

int call_readlink(struct caller *caller, struct path_argument path, uint64_t result, int size)
{
    if (size <= 0)
        return -EINVAL;
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r == 0)
        r = judge_existing(caller, &target, FS_READ_LINK);
    if (r < 0)
        return r;
    if (!target_is(&target, S_IFLNK))
        return target.typed[0] ? -EINVAL : -ENOENT;

    char text[PATH_MAX];
    int len = target_read_link(caller, &target, text);
    if (len < 0)
        return len;
    len = len < size ? len : size;
    r = caller_write(caller, result, text, (size_t)len);
    return r < 0 ? r : len;
}

/* It cannot be performed for the caller. A directory entered by a race gives nothing, since each
 * later call is judged on its whole path. */
int call_chdir(struct caller *caller, struct path_argument path)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r == 0)
        r = judge_existing(caller, &target, FS_CHANGE_DIR);
    if (r < 0)
        return r;
    return target_is(&target, S_IFDIR) ? caller_continue(caller) : -ENOTDIR;
}

int call_watch(struct caller *caller, int inotify, uint64_t path, uint32_t mask)
{
    AUTO_CLOSE int instance = caller_descriptor(caller, inotify);
    if (instance < 0)
        return instance;
    struct path_argument argument = { .dir = AT_FDCWD,
                                      .address = path,
                                      .flags = mask & IN_DONT_FOLLOW ? AT_SYMLINK_NOFOLLOW : 0 };
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, argument, &target);
    /* The events of a directory name its entries. */
    if (r == 0)
        r = judge_existing(caller, &target,
                           target_is(&target, S_IFDIR) ? FS_ENUMERATE : FS_READ_METADATA);
    if (r < 0)
        return r;
    return or_errno(
        inotify_add_watch(instance, own_fd_path(target.fd).text, mask & ~(uint32_t)IN_DONT_FOLLOW));
}
