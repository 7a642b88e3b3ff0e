#include "supervisor/records/file_sink.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/records/archive.h"

/* The workload's telemetry may not use the last of the disk, which decisions need. */
#define RESERVED_DISK_BYTES (64 * MIB)
/* Compressing a file of this size takes long enough to need a word. */
#define LARGE_FILE_BYTES (128 * MIB)

enum {
    /* Nor may it push a run's decisions out of a bounded file: it gets one share in so many. */
    RELAYED_SHARE = 4
};

struct file_sink {
    struct sink sink;
    int folder, fd;
    char *name;
    bool ends_mid_line;
    struct record_archive archive; /* its total is 0 unless the file is bounded */
    uint64_t relayed_bytes;
};

static bool ends_mid_line(int fd)
{
    char last;
    return pread(fd, &last, 1, (off_t)file_size(fd) - 1) == 1 && last != '\n';
}

static bool has_spare_room(int fd, size_t len)
{
    struct statvfs disk;
    return fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0 ||
           disk.f_bavail * disk.f_frsize >= RESERVED_DISK_BYTES + len;
}

static int open_file(struct file_sink *file)
{
    /* O_NONBLOCK keeps the opening of a device from waiting. */
    int flags = O_RDWR | O_APPEND | O_CREAT | O_NOCTTY | O_NONBLOCK;
    AUTO_CLOSE int fd = file_open(file->folder, file->name, flags, 0600, RESOLVE_NO_SYMLINKS);
    if (fd < 0)
        return fd;
    bool is_bounded = file->archive.total_bytes_max > 0;
    struct stat status;
    if (fstat(fd, &status) < 0 ||
        !(S_ISREG(status.st_mode) || (S_ISCHR(status.st_mode) && !is_bounded)))
        return -EINVAL;
    /* Another writer would go on writing to a part that has been compressed and removed. */
    if (flock(fd, LOCK_NB | (is_bounded ? LOCK_EX : LOCK_SH)) < 0 && errno == EWOULDBLOCK)
        return -EBUSY;
    file->ends_mid_line = ends_mid_line(fd);
    file->fd = take_fd(&fd);
    return 0;
}

static int rotate(struct file_sink *file)
{
    int r = archive_take_file(&file->archive);
    if (r < 0 && r != -ENOENT)
        return r;
    fd_close(&file->fd);
    r = open_file(file);
    int surveyed = archive_survey(&file->archive);
    return r < 0 ? r : surveyed;
}

static int make_room(struct file_sink *file, size_t len)
{
    int r = file->fd < 0 ? open_file(file) : 0;
    uint64_t size = file_size(file->fd);
    uint64_t allowance = archive_allowance(&file->archive, size);
    if (r == 0 && size > 0 && size + len > archive_part_size(allowance)) {
        r = rotate(file);
        size = 0;
    }
    if (r == 0)
        archive_trim(&file->archive, allowance, size + len);
    return r;
}

static int admit_relayed(struct file_sink *file, size_t len, struct error *err)
{
    uint64_t total = file->archive.total_bytes_max;
    if (!has_spare_room(file->folder, len))
        return error_set(err, -ENOSPC, "the last %zu MiB of the disk are kept for decisions",
                         RESERVED_DISK_BYTES / MIB);
    if (total > 0 && file->relayed_bytes + len > total / RELAYED_SHARE)
        return error_set(err, -ENOSPC, "a run's exports may fill only a quarter of `max_mib`");
    file->relayed_bytes += len;
    return 0;
}

static int deliver(struct sink *sink, const struct export_line *line, bool is_relayed,
                   struct shortfall *shortfall, struct error *err)
{
    (void)shortfall;
    struct file_sink *file = (struct file_sink *)sink;
    int r = is_relayed ? admit_relayed(file, line->text.len, err) : 0;
    if (r < 0)
        return r;
    if (file->archive.total_bytes_max > 0 && (r = make_room(file, line->text.len)) < 0)
        return error_system(err, r, "cannot start a new part");

    r = file->ends_mid_line ? file_write_all(file->fd, slice_of_string("\n")) : 0;
    if (r == 0)
        r = file_write_all(file->fd, line->text);
    file->ends_mid_line = r < 0 && ends_mid_line(file->fd);
    return r < 0 ? error_system(err, r, "cannot write") : 0;
}

static void settle(struct sink *sink)
{
    /* A delivery may replace `fd` meanwhile. */
    const struct file_sink *file = (struct file_sink *)sink;
    AUTO_CLOSE int fd = file_open(file->folder, file->name, O_WRONLY | O_NOCTTY | O_NONBLOCK, 0,
                                  RESOLVE_NO_SYMLINKS);
    if (fd >= 0)
        fdatasync(fd);
}

static void file_sink_free(struct sink *sink)
{
    struct file_sink *file = (struct file_sink *)sink;
    archive_done(&file->archive);
    fd_close(&file->fd);
    fd_close(&file->folder);
    free(file->name);
    free(file);
}

static const struct sink_type file_sink_type = {
    .batch_bytes = 256 * KIB,
    .batch_delay_ms = 100,
    .backlog_bytes_max = 8 * MIB,
    .is_local = true,
    .deliver = deliver,
    .settle = settle,
    .free = file_sink_free,
};

static int open_folder(const char *path, const char *box_dir)
{
    AUTO_FREE char *parent = path_parent(path);
    /* No link is followed inside box_dir. */
    AUTO_FREE char *resolved =
        path_is_within(path, box_dir) ? string_copy(parent) : path_resolve_existing(parent);
    int fd = file_open(AT_FDCWD, resolved, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (fd != -ENOENT)
        return fd;
    struct error ignored;
    int r = file_make_directories(resolved, 0700, &ignored);
    return r < 0 ? r : file_open(AT_FDCWD, resolved, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
}

/* A file that grew with no bound is compressed before any decision can wait for that. */
static int take_over(struct file_sink *file, const char *path)
{
    int r = archive_survey(&file->archive);
    if (r < 0 || file_size(file->fd) < LARGE_FILE_BYTES)
        return r;
    log_notice("compressing the %ju MiB of records in %s", (uintmax_t)(file_size(file->fd) / MIB),
               path);
    return rotate(file);
}

static int describe_failure(const char *path, int code, struct error *err)
{
    if (code == -ELOOP)
        return error_set(err, code, "cannot open %s: a symbolic link is not followed", path);
    if (code == -EINVAL)
        return error_set(err, code, "%s is not a regular file", path);
    if (code == -EBUSY)
        return error_set(err, code, "%s is in use, and a file with `max_mib` cannot be shared",
                         path);
    return error_system(err, code, "cannot open %s", path);
}

int file_sink_open(const char *path, const char *box_dir, uint64_t total_bytes_max,
                   struct sink **ret, struct error *err)
{
    struct file_sink *file = NEW(struct file_sink);
    *file = (struct file_sink){ .sink.type = &file_sink_type,
                                .folder = open_folder(path, box_dir),
                                .fd = -1,
                                .name = string_copy(path_last_name(path)) };
    file->archive = (struct record_archive){ .folder = file->folder,
                                             .name = file->name,
                                             .total_bytes_max = total_bytes_max };
    int r = file->folder < 0 ? file->folder : open_file(file);
    if (r == 0 && total_bytes_max > 0)
        r = take_over(file, path);
    if (r < 0) {
        file_sink_free(&file->sink);
        return describe_failure(path, r, err);
    }
    *ret = &file->sink;
    return 0;
}
