#include "supervisor/records/parts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"

#define PART_MARK ".part-"

char *record_part_name(const char *name, uint64_t number, bool is_compressed)
{
    return string_format("%s" PART_MARK "%06" PRIu64 "%s", name, number,
                         is_compressed ? ".gz" : "");
}

static bool read_part(int folder, const char *entry, const char *name, struct record_part *part)
{
    struct slice rest = slice_of_string(entry);
    if (!slice_skip_prefix(&rest, name) || !slice_skip_prefix(&rest, PART_MARK))
        return false;
    char *end;
    part->number = strtoull((const char *)rest.ptr, &end, 10);
    part->is_compressed = *end != '\0';
    AUTO_FREE char *exact = record_part_name(name, part->number, part->is_compressed);
    struct stat status;
    if (!text_equal(entry, exact) || part->number == 0 || part->number > INT64_MAX ||
        fstatat(folder, entry, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return false;
    part->bytes = (uint64_t)status.st_size;
    return true;
}

static int compare_parts(const void *left, const void *right)
{
    const struct record_part *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number) ?: a->is_compressed - b->is_compressed;
}

int record_parts_list(int folder, const char *name, struct record_parts *parts)
{
    AUTO_STRINGS struct strings files = { 0 };
    int r = directory_list(folder, &files);
    if (r < 0)
        return r;
    record_parts_done(parts);
    for (size_t i = 0; i < files.count; i++) {
        struct record_part part;
        if (read_part(folder, files.items[i], name, &part))
            *ARRAY_APPEND(parts->items, parts->count) = part;
    }
    if (parts->count > 1)
        qsort(parts->items, parts->count, sizeof(*parts->items), compare_parts);
    return 0;
}

void record_parts_done(struct record_parts *parts)
{
    free(take_ptr(&parts->items));
    parts->count = 0;
}

uint64_t record_parts_next(const struct record_parts *parts)
{
    return parts->count > 0 ? parts->items[parts->count - 1].number + 1 : 1;
}
