/* The listening sockets, and a thread for each connection that they yield. Only the main thread
 * calls these. */
#pragma once

#include "gateway/proxy/stream.h"

struct service {
    void (*serve)(struct stream *client);
    size_t connections_max; /* more are answered with 503 */
    size_t connection_count;
};

/* Takes ownership of `fd`. */
void listener_add(int64_t id, int fd, struct service *service);
/* Also ends the connections that came from it. */
void listener_remove(int64_t id);

/* Accepts connections until `fd` is readable. */
void listeners_serve_until_readable(int fd);
