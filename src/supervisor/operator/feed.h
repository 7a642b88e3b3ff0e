/* What is on its way to the watchers. Adding to it never waits for one. Thread-safe, and its lock
 * is the last that anyone takes. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "supervisor/operator/protocol.h"

struct watcher {
    LIST_ENTRY(watcher) link;
    int socket;
    int wake; /* an eventfd, readable when `unsent` has grown */
    struct buffer unsent;
    int64_t dropped_count;
};

struct feed {
    pthread_mutex_t lock;
    LIST_HEAD(, watcher) watchers;
    atomic_size_t count;
};

/* The caller sets both descriptors, and keeps them open until feed_remove(). */
void feed_add(struct feed *feed, struct watcher *watcher);
void feed_remove(struct feed *feed, struct watcher *watcher);

/* To all watchers, or to `only` if that is not NULL. One that is far behind misses decisions. */
void feed_publish(struct feed *feed, struct watcher *only, enum operator_message type,
                  const struct buffer *body);

/* Sends what the socket takes. Returns whether more is left, or a negative errno. */
int feed_send(struct feed *feed, struct watcher *watcher) MUST_CHECK;
