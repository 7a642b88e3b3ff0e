/* Calls that learn about a file. Landlock does not cover them, so they are performed here wherever
 * the path points. */
#include <sys/inotify.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "supervisor/files/absence.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"

int inspect_file(struct caller *caller, struct path_argument path, enum fs_operation kind,
                 int (*inspect)(struct operation *operation), const void *arguments)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = target_find(caller, path, &target);
    if (r < 0)
        return r;
    return operation_run(&(struct operation){ .caller = caller,
                                              .target = &target,
                                              .effects = { { .target = &target, .kind = kind } },
                                              .act = inspect,
                                              .arguments = arguments });
}

/* As inspect_file(), for what a descriptor shows with no decision, and so with no name. */
static int inspect_status(struct caller *caller, struct path_argument path, struct target *target,
                          int (*inspect)(struct operation *operation), const void *arguments)
{
    int r = target_read_typed(caller, path, target);
    bool is_descriptor = r > 0;
    if (is_descriptor) {
        target->fd = caller_file(caller, path.dir, NULL);
        r = target->fd < 0 ? target->fd : or_errno(fstat(target->fd, &target->status));
    } else if (r == 0) {
        r = target_find_typed(caller, path, target);
    }
    if (r < 0)
        return r;
    absence_reach_file(caller, target, REACHING_TO_LOOK);
    enum effect_check check = is_descriptor || target->held ? CHECK_NOTHING : CHECK_ALL;
    return operation_run(&(struct operation){ .caller = caller,
                                              .target = target,
                                              .effects = { { target, FS_READ_METADATA, check } },
                                              .act = inspect,
                                              .arguments = arguments });
}

static int give_stat(struct operation *operation)
{
    const uint64_t *result = operation->arguments;
    return caller_write(operation->caller, *result, &operation->target->status,
                        sizeof(struct stat));
}

int call_stat(struct caller *caller, struct path_argument path, uint64_t result)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    return inspect_status(caller, path, &target, give_stat, &result);
}

struct statx_call {
    int flags;
    unsigned mask;
    uint64_t result;
};

static int give_statx(struct operation *operation)
{
    const struct statx_call *call = operation->arguments;
    struct statx status;
    int r = or_errno(
        statx(operation->target->fd, "", AT_EMPTY_PATH | call->flags, call->mask, &status));
    return r < 0 ? r : caller_write(operation->caller, call->result, &status, sizeof(status));
}

int call_statx(struct caller *caller, struct path_argument path, unsigned mask, uint64_t result)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    return inspect_status(caller, path, &target, give_statx,
                          &(struct statx_call){ path.flags & AT_STATX_SYNC_TYPE, mask, result });
}

static int give_statfs(struct operation *operation)
{
    const uint64_t *result = operation->arguments;
    struct statfs status;
    int r = mounts_make_writable(operation->target);
    if (r == 0)
        r = or_errno(fstatfs(operation->target->fd, &status));
    return r < 0 ? r : caller_write(operation->caller, *result, &status, sizeof(status));
}

int call_statfs(struct caller *caller, struct path_argument path, uint64_t result)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    return inspect_status(caller, path, &target, give_statfs, &result);
}

/* By the lists and the file's mode. */
static int check_access(struct operation *operation)
{
    struct target *target = operation->target;
    int mode = *(const int *)operation->arguments;
    const struct region *region = target->region;
    unsigned wanted = (mode & W_OK ? ACCESS_WRITE : 0) |
                      (mode & R_OK && !target_is(target, S_IFDIR) ? ACCESS_READ : 0);
    if (region && (wanted & ~region->access & ~target->held))
        return -EACCES;

    /* A command's mounts are also noexec, yet it can start what is there. */
    bool asks_to_start = (mode & X_OK) && serves_commands(operation->caller->mediator);
    bool asks_host = ((mode & W_OK) && mounts_need_host(region)) ||
                     (asks_to_start && target_is_in(target, REGION_HOST));
    AUTO_CLOSE int on_host = asks_host ? mounts_open_on_host(target) : -1;
    int fd = asks_host ? on_host : target->fd;
    if (fd < 0)
        return fd;
    if (asks_to_start && region && region_is_private_tree(region) &&
        S_ISREG(target->status.st_mode) && (target->status.st_mode & S_IXUSR))
        mode &= ~X_OK;
    return or_errno(syscall(SYS_faccessat2, fd, "", mode, AT_EMPTY_PATH | AT_EACCESS));
}

int call_access(struct caller *caller, struct path_argument path, int mode)
{
    if (mode & ~(R_OK | W_OK | X_OK))
        return -EINVAL;
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = inspect_status(caller, path, &target, check_access, &mode);
    if (r < 0 || !target_is(&target, S_IFREG) || !judge_is_decided(caller->mediator, &target))
        return r;
    struct operation forecast = { .caller = caller, .target = &target, .is_forecast = true };
    if ((mode & R_OK) && !(target.held & ACCESS_READ))
        operation_add(&forecast, &target, FS_READ_CONTENT, CHECK_ALL);
    if ((mode & W_OK) && !(target.held & ACCESS_WRITE))
        operation_add(&forecast, &target, FS_WRITE_CONTENT, CHECK_ALL);
    return operation_run(&forecast);
}

struct readlink_call {
    uint64_t result;
    int size;
};

static int give_link_text(struct operation *operation)
{
    const struct readlink_call *call = operation->arguments;
    const struct target *target = operation->target;
    if (!target_is(target, S_IFLNK))
        return target->typed[0] ? -EINVAL : -ENOENT;

    char text[PATH_MAX];
    int len = target_read_link(operation->caller, target, text);
    if (len < 0)
        return len;
    len = len < call->size ? len : call->size;
    int r = caller_write(operation->caller, call->result, text, (size_t)len);
    return r < 0 ? r : len;
}

int call_readlink(struct caller *caller, struct path_argument path, uint64_t result, int size)
{
    if (size <= 0)
        return -EINVAL;
    return inspect_file(caller, path, FS_READ_LINK, give_link_text,
                        &(struct readlink_call){ result, size });
}

/* Where it continues, a directory entered by a race gives nothing, since each later call is judged
 * on its whole path. */
static int enter(struct operation *operation)
{
    if (!target_is(operation->target, S_IFDIR))
        return -ENOTDIR;
    return (operation->caller->mediator->backend.enter ?: operation_continue)(operation);
}

int call_chdir(struct caller *caller, struct path_argument path)
{
    return inspect_file(caller, path, FS_CHANGE_DIR, enter, NULL);
}

struct watch_call {
    int instance;
    uint32_t mask;
};

static int add_watch(struct operation *operation)
{
    const struct watch_call *call = operation->arguments;
    return or_errno(
        inotify_add_watch(call->instance, own_fd_path(operation->target->fd).text, call->mask));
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
    if (r < 0)
        return r;
    /* The events of a directory name its entries. */
    enum fs_operation kind = target_is(&target, S_IFDIR) ? FS_ENUMERATE : FS_READ_METADATA;
    return operation_run(&(struct operation){
        .caller = caller,
        .target = &target,
        .effects = { { .target = &target, .kind = kind } },
        .act = add_watch,
        .arguments = &(struct watch_call){ instance, mask & ~(uint32_t)IN_DONT_FOLLOW } });
}
