/* Keeps a file of records and its parts (see parts.h) within a total size. One process at a time
 * may do so for a file. */
#pragma once

#include "supervisor/records/parts.h"

struct record_archive {
    int folder; /* borrowed, as is the name */
    const char *name;
    uint64_t total_bytes_max;

    struct record_parts parts;
    size_t gone_count;   /* of the first of them */
    uint64_t part_bytes; /* of the others together */
    uint64_t peak_bytes; /* of the file and its parts, during this run */
};

/* Finds the parts, and compresses any that is still plain. */
int archive_survey(struct record_archive *archive) MUST_CHECK;
void archive_done(struct record_archive *archive);

/* The most that the file and its parts may hold now. With little of the disk free, that is what
 * they held before: they neither use it up, nor are they erased by whoever does. */
uint64_t archive_allowance(struct record_archive *archive, uint64_t file_bytes);
/* The size at which the file becomes a part. */
uint64_t archive_part_size(uint64_t allowance);

/* Renames the file to be the newest part. Survey afterwards. */
int archive_take_file(struct record_archive *archive) MUST_CHECK;
/* Removes the oldest parts until `file_bytes` more fit the allowance, or none is left. */
void archive_trim(struct record_archive *archive, uint64_t allowance, uint64_t file_bytes);
