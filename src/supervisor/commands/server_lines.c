#include "supervisor/commands/server_lines.h"

#include "lib/base/file.h"
#include "mcp/frame.h"

enum {
    CHUNK_BYTES = 64 * KIB,
    IDLE_CAPACITY_MAX = MIB,
    OUTBOX_MAX = 8 * FRAME_BYTES_MAX,
};

/* A large message leaves no memory behind. */
static void drop_front(struct buffer *bytes, size_t len)
{
    size_t max_len = bytes->max_len;
    if (len == bytes->len && bytes->capacity > IDLE_CAPACITY_MAX) {
        buffer_done(bytes);
        *bytes = buffer_with_limit(max_len);
    } else if (len > 0) {
        buffer_drop_front(bytes, len);
    }
}

void line_reader_init(struct line_reader *reader)
{
    *reader = (struct line_reader){ .bytes = buffer_with_limit(FRAME_BYTES_MAX + CHUNK_BYTES) };
}

bool line_reader_fill(struct line_reader *reader, int fd)
{
    uint8_t *room = buffer_reserve(&reader->bytes, CHUNK_BYTES);
    int len = room ? or_errno(read(fd, room, CHUNK_BYTES)) : 0;
    if (len > 0)
        buffer_commit(&reader->bytes, (size_t)len);
    else if (len != -EAGAIN && len != -EINTR)
        reader->has_ended = true;
    return len > 0;
}

int line_reader_take(struct line_reader *reader, struct slice *ret)
{
    struct slice all = buffer_slice(&reader->bytes), rest = all, front;
    slice_take(&rest, reader->scanned, &front);
    bool has_feed = slice_take_until(&rest, '\n', &front);
    size_t end = has_feed ? reader->scanned + front.len : all.len;
    if (end - reader->taken > FRAME_BYTES_MAX)
        return -E2BIG;
    if (has_feed || (reader->has_ended && end > reader->taken)) {
        *ret = slice_of(all.ptr + reader->taken, end - reader->taken);
        reader->scanned = reader->taken = end + has_feed;
        return 1;
    }
    drop_front(&reader->bytes, reader->taken);
    reader->taken = 0;
    reader->scanned = reader->bytes.len;
    return 0;
}

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){ .bytes = buffer_with_limit(OUTBOX_MAX) };
}

bool outbox_flush(struct outbox *outbox, int fd)
{
    if (outbox_len(outbox) == 0)
        return true;
    int len = or_errno(write(fd, outbox->bytes.data + outbox->sent, outbox_len(outbox)));
    bool is_open = len >= 0 || len == -EAGAIN || len == -EINTR;
    outbox->sent += !is_open ? outbox_len(outbox) : len > 0 ? (size_t)len : 0;
    /* Moving the rest only when it is the smaller part keeps the work linear. */
    if (outbox->sent >= outbox_len(outbox)) {
        drop_front(&outbox->bytes, outbox->sent);
        outbox->sent = 0;
    }
    return is_open;
}
