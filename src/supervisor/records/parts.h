/* The older parts of a bounded file of records. They lie beside it, and count up from 1. A part is
 * `<name>.part-000001` until it has been compressed, and then has `.gz` added. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/macros.h"

struct record_part {
    uint64_t number;
    bool is_compressed;
    uint64_t bytes; /* an empty part only marks that it and those before it are gone */
};

/* Oldest first. A number is there twice, plain first, if its compression has not quite ended. */
struct record_parts {
    struct record_part *items;
    size_t count;
};

/* Replaces the content of `parts`. `folder` may be an O_PATH descriptor. */
int record_parts_list(int folder, const char *name, struct record_parts *parts) MUST_CHECK;
void record_parts_done(struct record_parts *parts);
#define AUTO_RECORD_PARTS AUTO(record_parts_done)

/* The number that the file itself will get. */
uint64_t record_parts_next(const struct record_parts *parts);
char *record_part_name(const char *name, uint64_t number, bool is_compressed) MUST_CHECK;
