#include "supervisor/records/archive.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <zlib.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"

#define PART_BYTES_MAX (16 * MIB)
/* Left free on the disk, or a tenth of a small one. */
#define SPARED_BYTES (512 * MIB)
/* The latest records are kept even so. */
#define ALLOWANCE_BYTES_MIN (2 * MIB)

enum {
    PARTS_MIN = 8,
    CHUNK_BYTES = 65536,
};

static int write_compressed(int plain, int compressed)
{
    AUTO_CLOSE int copy = or_errno(fcntl(compressed, F_DUPFD_CLOEXEC, 0));
    /* The fastest level: decisions wait if this thread falls behind. */
    gzFile out = copy < 0 ? NULL : gzdopen(copy, "wb1");
    if (!out)
        return -ENOMEM;
    take_fd(&copy);
    uint8_t chunk[CHUNK_BYTES];
    ssize_t len;
    while ((len = read(plain, chunk, sizeof(chunk))) > 0 && gzwrite(out, chunk, (unsigned)len) > 0)
        continue;
    return gzclose(out) != Z_OK || len != 0 ? -EIO : or_errno(fdatasync(compressed));
}

/* A part that cannot be compressed stays plain, and counts with that size. */
static void compress_part(const struct record_archive *archive, uint64_t number)
{
    int folder = archive->folder;
    AUTO_FREE char *from = record_part_name(archive->name, number, false);
    AUTO_FREE char *to = record_part_name(archive->name, number, true);
    AUTO_FREE char *unfinished = string_format("%s.part-new", archive->name);
    unlinkat(folder, unfinished, 0);
    AUTO_CLOSE int plain = file_open(folder, from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, 0);
    AUTO_CLOSE int compressed = file_open(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL, 0600, 0);
    bool is_done = plain >= 0 && compressed >= 0 && write_compressed(plain, compressed) == 0 &&
                   renameat(folder, unfinished, folder, to) == 0;
    unlinkat(folder, is_done ? from : unfinished, 0);
}

int archive_survey(struct record_archive *archive)
{
    struct record_parts *parts = &archive->parts;
    int r = record_parts_list(archive->folder, archive->name, parts);
    if (r < 0)
        return r;
    bool has_changed = false;
    for (size_t i = 0; i < parts->count; i++) {
        if (!parts->items[i].is_compressed && parts->items[i].bytes > 0) {
            compress_part(archive, parts->items[i].number);
            has_changed = true;
        }
    }
    if (has_changed)
        r = record_parts_list(archive->folder, archive->name, parts);
    archive->gone_count = archive->part_bytes = 0;
    for (size_t i = 0; i < parts->count; i++)
        archive->part_bytes += parts->items[i].bytes;
    return r;
}

void archive_done(struct record_archive *archive)
{
    record_parts_done(&archive->parts);
}

uint64_t archive_part_size(uint64_t allowance)
{
    return MIN(PART_BYTES_MAX, allowance / PARTS_MIN);
}

uint64_t archive_allowance(struct record_archive *archive, uint64_t file_bytes)
{
    uint64_t used = archive->part_bytes + file_bytes;
    archive->peak_bytes = MAX(archive->peak_bytes, used);
    /* While a part is being compressed, it is there twice. */
    uint64_t allowance = archive->total_bytes_max - archive_part_size(archive->total_bytes_max);
    struct statvfs disk;
    if (fstatvfs(archive->folder, &disk) < 0 || disk.f_blocks == 0)
        return allowance;
    uint64_t spared = MIN(SPARED_BYTES, disk.f_blocks * disk.f_frsize / 10);
    uint64_t reach = used + disk.f_bavail * disk.f_frsize;
    uint64_t by_disk = MAX(reach - MIN(reach, spared), archive->peak_bytes);
    return MIN(allowance, MAX(by_disk, ALLOWANCE_BYTES_MIN));
}

int archive_take_file(struct record_archive *archive)
{
    /* The user may have removed parts since they were listed. The numbers still go up. */
    AUTO_FREE char *name =
        record_part_name(archive->name, record_parts_next(&archive->parts), false);
    return or_errno(renameat(archive->folder, archive->name, archive->folder, name));
}

void archive_trim(struct record_archive *archive, uint64_t allowance, uint64_t file_bytes)
{
    while (archive->part_bytes + file_bytes > allowance &&
           archive->gone_count < archive->parts.count) {
        const struct record_part *part = &archive->parts.items[archive->gone_count++];
        AUTO_FREE char *name = record_part_name(archive->name, part->number, part->is_compressed);
        unlinkat(archive->folder, name, 0);
        archive->part_bytes -= part->bytes;
        if (archive->gone_count == archive->parts.count) {
            int mark = file_open(archive->folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600, 0);
            fd_close(&mark);
        }
    }
}
