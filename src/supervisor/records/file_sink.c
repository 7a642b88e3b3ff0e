#include "supervisor/records/file_sink.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

/* The workload's telemetry may not use the last of the disk, which decisions need. */
#define RESERVED_DISK_BYTES (64 * MIB)

struct file_sink {
    struct sink sink;
    int fd;
    bool ends_mid_line;
};

static bool ends_mid_line(int fd)
{
    struct stat status;
    char last;
    return fstat(fd, &status) == 0 && status.st_size > 0 &&
           pread(fd, &last, 1, status.st_size - 1) == 1 && last != '\n';
}

static bool has_spare_room(int fd, size_t len)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0 ||
           disk.f_bavail * disk.f_frsize >= RESERVED_DISK_BYTES + len;
}

static int deliver(struct sink *sink, const struct export_line *line, bool is_relayed,
                   struct error *err)
{
    struct file_sink *file = (struct file_sink *)sink;
    if (is_relayed && !has_spare_room(file->fd, line->text.len))
        return error_set(err, -ENOSPC, "the last %zu MiB of the disk are kept for decisions",
                         RESERVED_DISK_BYTES / MIB);

    int r = file->ends_mid_line ? file_write_all(file->fd, slice_of_string("\n")) : 0;
    if (r == 0)
        r = file_write_all(file->fd, line->text);
    file->ends_mid_line = r < 0 && ends_mid_line(file->fd);
    return r < 0 ? error_system(err, r, "cannot write") : 0;
}

static void settle(struct sink *sink)
{
    fdatasync(((struct file_sink *)sink)->fd);
}

static void file_sink_free(struct sink *sink)
{
    close(((struct file_sink *)sink)->fd);
    free(sink);
}

static const struct sink_type file_type = {
    .batch_bytes = 256 * KIB,
    .batch_delay_ms = 100,
    .backlog_bytes_max = 8 * MIB,
    .is_local = true,
    .deliver = deliver,
    .settle = settle,
    .free = file_sink_free,
};

static char *resolve_parents(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *resolved = path_resolve_existing(parent);
    return path_join(resolved, path_last_name(path));
}

static int create_parents(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    int r = or_errno(mkdir(parent, 0700));
    if (r == -ENOENT && create_parents(parent) == 0)
        r = or_errno(mkdir(parent, 0700));
    return r == -EEXIST ? 0 : r;
}

static int open_for_appending(const char *resolved)
{
    /* O_NONBLOCK keeps the opening of a device from waiting. */
    int flags = O_RDWR | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK;
    int fd = file_open(AT_FDCWD, resolved, flags, 0600, RESOLVE_NO_SYMLINKS);
    if (fd != -ENOENT)
        return fd;
    int r = create_parents(resolved);
    return r < 0 ? r : file_open(AT_FDCWD, resolved, flags, 0600, RESOLVE_NO_SYMLINKS);
}

int file_sink_open(const char *path, const char *box_dir, struct sink **ret, struct error *err)
{
    /* No link is followed inside box_dir. */
    AUTO_FREE char *resolved =
        path_is_within(path, box_dir) ? string_copy(path) : resolve_parents(path);
    AUTO_CLOSE int fd = open_for_appending(resolved);
    if (fd == -ELOOP)
        return error_set(err, fd, "cannot open %s: a symbolic link is not followed", path);
    if (fd < 0)
        return error_system(err, fd, "cannot open %s", path);
    struct stat status;
    if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISCHR(status.st_mode)))
        return error_set(err, -EINVAL, "%s is not a regular file", path);

    struct file_sink *file = NEW(struct file_sink);
    file->sink.type = &file_type;
    file->ends_mid_line = ends_mid_line(fd);
    file->fd = take_fd(&fd);
    *ret = &file->sink;
    return 0;
}
