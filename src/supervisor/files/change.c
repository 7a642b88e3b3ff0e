/* Calls that change a file's mode, owner, times or length. */
#include <sys/time.h>
#include <utime.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/direct.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/shield.h"
#include "supervisor/files/terminal.h"

static int prepare_change(struct operation *operation)
{
    /* A device can be written, yet its mode and times are the host's. */
    const struct target *target = operation->target;
    if (target_is_in(target, REGION_BORROWED) ||
        (target_is_in(target, REGION_TERMINALS) && !target_is_terminal(target)))
        return target->fd < 0 ? target->fd : -EROFS;
    return mounts_make_writable(operation->target);
}

int change_file(struct caller *caller, struct path_argument path, enum fs_operation kind,
                int (*change)(struct operation *operation), const void *arguments)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = direct_find(caller, path, &target);
    if (r < 0)
        return r;
    bool is_held = kind == FS_WRITE_CONTENT && (target.held & ACCESS_WRITE);
    return operation_run(
        &(struct operation){ .caller = caller,
                             .target = &target,
                             .effects = { { &target, kind, is_held ? CHECK_NOTHING : CHECK_ALL } },
                             .prepare = prepare_change,
                             .act = change,
                             .arguments = arguments });
}

static int set_mode(struct operation *operation)
{
    const struct target *target = operation->target;
    const mode_t *mode = operation->arguments;
    if (target_is(target, S_IFLNK))
        return -EOPNOTSUPP;
    /* On a directory they give nobody any privilege, and shared repositories depend on one. */
    if ((*mode & (S_ISUID | S_ISGID)) && !target_is(target, S_IFDIR))
        return -EPERM;
    return or_errno(fchmodat(own_fd_directory(), own_fd_name(target->fd).text, *mode, 0));
}

int call_chmod(struct caller *caller, struct path_argument path, mode_t mode)
{
    return change_file(caller, path, FS_SET_PERMISSIONS, set_mode, &mode);
}

struct file_owner {
    uid_t user;
    gid_t group;
};

static int set_owner(struct operation *operation)
{
    const struct file_owner *owner = operation->arguments;
    return or_errno(fchownat(operation->target->fd, "", owner->user, owner->group, AT_EMPTY_PATH));
}

int call_chown(struct caller *caller, struct path_argument path, uid_t owner, gid_t group)
{
    return change_file(caller, path, FS_SET_PERMISSIONS, set_owner,
                       &(struct file_owner){ owner, group });
}

static int read_times(const struct caller *caller, uint64_t address, enum time_format format,
                      struct timespec times[2])
{
    if (format == TIME_NANOSECONDS)
        return caller_read(caller, address, times, 2 * sizeof(*times));
    if (format == TIME_SECONDS) {
        struct utimbuf seconds = { 0 };
        int r = caller_read(caller, address, &seconds, sizeof(seconds));
        times[0] = (struct timespec){ .tv_sec = seconds.actime };
        times[1] = (struct timespec){ .tv_sec = seconds.modtime };
        return r;
    }
    struct timeval given[2] = { 0 };
    int r = caller_read(caller, address, given, sizeof(given));
    for (size_t i = 0; r == 0 && i < 2; i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= 1000000)
            return -EINVAL;
        TIMEVAL_TO_TIMESPEC(&given[i], &times[i]);
    }
    return r;
}

static int set_times(struct operation *operation)
{
    return or_errno(utimensat(operation->target->fd, "", operation->arguments, AT_EMPTY_PATH));
}

int call_set_times(struct caller *caller, struct path_argument path, uint64_t times,
                   enum time_format format)
{
    struct timespec values[2] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_NOW } };
    int r = times ? read_times(caller, times, format, values) : 0;
    return r < 0 ? r : change_file(caller, path, FS_WRITE_CONTENT, set_times, values);
}

static int set_length(struct operation *operation)
{
    const struct target *target = operation->target;
    const off_t *len = operation->arguments;
    /* Another process may still be reading a deleted file. */
    if (!target_has_name(target) && !(target->held & ACCESS_WRITE))
        return -EACCES;
    if (!target_is(target, S_IFREG))
        return target_is(target, S_IFDIR) ? -EISDIR : -EINVAL;
    AUTO_CLOSE int fd = reopen_target(operation->caller, target, O_WRONLY);
    int file = shield_note_opened(operation, fd);
    return file < 0 ? file : or_errno(ftruncate(file, *len));
}

int call_truncate(struct caller *caller, struct path_argument path, off_t len)
{
    return len < 0 ? -EINVAL : change_file(caller, path, FS_WRITE_CONTENT, set_length, &len);
}
