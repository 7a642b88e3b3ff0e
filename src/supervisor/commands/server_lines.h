/* Lines to and from non-blocking descriptors. Nothing here waits. */
#pragma once

#include "lib/base/buffer.h"

struct line_reader {
    struct buffer bytes;
    size_t taken;   /* from the front */
    size_t scanned; /* with no line feed between `taken` and here */
    bool has_ended;
};

void line_reader_init(struct line_reader *reader);
/* Reads once, and returns whether that brought anything. Take every line before the next call. */
bool line_reader_fill(struct line_reader *reader, int fd);
/* Returns 1 with the next line, 0 if none is whole, or -E2BIG for one over FRAME_BYTES_MAX. The end
 * of the input ends a line too. */
int line_reader_take(struct line_reader *reader, struct slice *ret) MUST_CHECK;

struct outbox {
    struct buffer bytes;
    size_t sent;
};

void outbox_init(struct outbox *outbox);
/* Writes what `fd` takes. Once its reader has gone, this drops the rest and returns false. */
bool outbox_flush(struct outbox *outbox, int fd);

static inline size_t outbox_len(const struct outbox *outbox)
{
    return outbox->bytes.len - outbox->sent;
}
