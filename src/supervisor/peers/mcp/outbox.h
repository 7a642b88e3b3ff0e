/* Bytes that wait for a non-blocking descriptor. */
#pragma once

#include "lib/base/buffer.h"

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
