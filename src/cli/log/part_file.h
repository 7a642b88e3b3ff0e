/* One file of a target's records: an older part, plain or compressed, or the current file. */
#pragma once

#include <sys/types.h>
#include <zlib.h>

#include "lib/base/macros.h"
#include "supervisor/records/parts.h"

struct part_file {
    char *path;
    uint64_t number; /* the current file has the one that it will get as a part */
    bool is_current;
    int fd;            /* -1 if the current file does not exist */
    gzFile compressed; /* or NULL; it owns `fd` */
};

#define PART_FILE_NONE ((struct part_file){ .fd = -1 })

/* Replaces `file` with the oldest part of `path` that has at least that number and is not gone, or
 * else with the current file. The writer may rotate and remove parts meanwhile. */
int part_file_open(const char *path, uint64_t number, struct part_file *file) MUST_CHECK;
void part_file_done(struct part_file *file);

/* Returns the length read. `offset` counts plain bytes, and is cheap to move only forward. */
int part_file_read(struct part_file *file, off_t offset, uint8_t *room, unsigned len) MUST_CHECK;
