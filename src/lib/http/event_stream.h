/* Cuts a text/event-stream into events, as the HTML standard's "Server-sent events" reads it. No
 * I/O. */
#pragma once

#include "lib/base/buffer.h"

struct event_reader {
    struct buffer event; /* its bytes so far, unchanged */
    size_t line_len;
    bool follows_return;
};

/* Moves bytes from `input` to `event` until that is a whole event, and then returns true. The
 * caller empties `event` before the next call, and checks it for overflow. */
bool event_reader_take(struct event_reader *reader, struct slice *input);

/* Appends the event's `data` lines, joined by line feeds. */
void event_append_data(struct buffer *out, struct slice event);
