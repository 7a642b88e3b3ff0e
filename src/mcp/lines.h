/* Cuts a stdio stream into lines. No I/O. */
#pragma once

#include "lib/base/buffer.h"

/* Zeroed, it is at the start of a line. */
struct line_cutter {
    struct buffer line; /* overflows past FRAME_BYTES_MAX */
    struct buffer outline;
    size_t depth, string_start;
    bool is_in_string, is_escaped;
};

/* Moves bytes from `input`, and returns true once the line is whole. Reset the cutter then. */
bool lines_take(struct line_cutter *cutter, struct slice *input);
void lines_reset(struct line_cutter *cutter);
/* The line without its nested values and long strings. That tells which request a line is about
 * even if it cannot be read. */
struct slice lines_outline(struct line_cutter *cutter);
