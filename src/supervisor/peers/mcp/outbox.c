#include "supervisor/peers/mcp/outbox.h"

#include "lib/base/file.h"
#include "lib/wire/mcp.h"

enum {
    IDLE_CAPACITY_MAX = MIB,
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

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){ .bytes = buffer_with_limit(MCP_WIRE_MAX) };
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
