/* Calls that change a file's mode, owner, times or length. */
#include <sys/time.h>
#include <utime.h>

#include "lib/base/file.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/direct.h"
#include "supervisor/files/judge.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"

int change_prepare(struct caller *caller, struct path_argument path, enum fs_operation operation,
                   struct target *target)
{
    int r = direct_find(caller, path, target);
    if (r < 0)
        return r;
    bool is_held = operation == FS_WRITE_CONTENT && (target->held & ACCESS_WRITE);
    r = is_held ? 0 : judge_existing(caller, target, operation);
    return r < 0 ? r : mounts_make_writable(target);
}

int call_chmod(struct caller *caller, struct path_argument path, mode_t mode)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = change_prepare(caller, path, FS_SET_PERMISSIONS, &target);
    if (r < 0)
        return r;
    if (target_is(&target, S_IFLNK))
        return -EOPNOTSUPP;
    return or_errno(fchmodat(own_fd_directory(), own_fd_name(target.fd).text, mode, 0));
}

int call_chown(struct caller *caller, struct path_argument path, uid_t owner, gid_t group)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = change_prepare(caller, path, FS_SET_PERMISSIONS, &target);
    return r < 0 ? r : or_errno(fchownat(target.fd, "", owner, group, AT_EMPTY_PATH));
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

int call_set_times(struct caller *caller, struct path_argument path, uint64_t times,
                   enum time_format format)
{
    struct timespec values[2] = { { .tv_nsec = UTIME_NOW }, { .tv_nsec = UTIME_NOW } };
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = times ? read_times(caller, times, format, values) : 0;
    if (r == 0)
        r = change_prepare(caller, path, FS_WRITE_CONTENT, &target);
    return r < 0 ? r : or_errno(utimensat(target.fd, "", values, AT_EMPTY_PATH));
}

int call_truncate(struct caller *caller, struct path_argument path, off_t len)
{
    AUTO_TARGET struct target target = TARGET_INIT;
    int r = change_prepare(caller, path, FS_WRITE_CONTENT, &target);
    if (r < 0)
        return r;
    /* Another process may still be reading a deleted file. */
    if (!target_has_name(&target) && !(target.held & ACCESS_WRITE))
        return -EACCES;
    return or_errno(truncate(own_fd_path(target.fd).text, len));
}
