#include "supervisor/operator/feed.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/sys/thread.h"

enum {
    DECISIONS_BYTES_MAX = 256 * KIB,
    UNSENT_BYTES_MAX = 32 * MIB, /* above all open questions; past it, the watcher is dismissed */
};

void feed_add(struct feed *feed, struct watcher *watcher)
{
    watcher->unsent = buffer_with_limit(UNSENT_BYTES_MAX);
    AUTO_LOCK(&feed->lock);
    LIST_INSERT_HEAD(&feed->watchers, watcher, link);
    feed->count++;
}

void feed_remove(struct feed *feed, struct watcher *watcher)
{
    AUTO_LOCK(&feed->lock);
    LIST_REMOVE(watcher, link);
    feed->count--;
    buffer_done(&watcher->unsent);
}

static void append(struct watcher *watcher, enum operator_message type, const struct buffer *body)
{
    struct message_header header = { type, (uint32_t)body->len };
    buffer_append(&watcher->unsent, &header, sizeof(header));
    buffer_append(&watcher->unsent, body->data, body->len);
}

void feed_publish(struct feed *feed, struct watcher *only, enum operator_message type,
                  const struct buffer *body)
{
    AUTO_LOCK(&feed->lock);
    for (struct watcher *watcher = LIST_FIRST(&feed->watchers); watcher;
         watcher = LIST_NEXT(watcher, link)) {
        if (only && watcher != only)
            continue;
        if (type == OPERATOR_DECISION && watcher->unsent.len > DECISIONS_BYTES_MAX) {
            watcher->dropped_count++;
            continue;
        }
        append(watcher, type, body);
        eventfd_write(watcher->wake, 1);
    }
}

int feed_send(struct feed *feed, struct watcher *watcher)
{
    struct buffer *unsent = &watcher->unsent;
    AUTO_LOCK(&feed->lock);
    int r = unsent->overflowed ? -ENOBUFS
            : unsent->len == 0 ? 0
                               : or_errno(send(watcher->socket, unsent->data, unsent->len,
                                               MSG_DONTWAIT | MSG_NOSIGNAL));
    if (r > 0)
        buffer_drop_front(unsent, (size_t)r);
    if (unsent->len == 0 && watcher->dropped_count > 0) {
        append(watcher, OPERATOR_DROPPED, MESSAGE_NUMBERS(watcher->dropped_count));
        watcher->dropped_count = 0;
    }
    return r < 0 && r != -EAGAIN ? r : unsent->len > 0;
}
