/* The listening sockets, and a thread for each connection that they yield. Only the main thread
 * calls these. */
#pragma once

#include "gateway/proxy/stream.h"

struct service {
    void (*serve)(struct stream *client, int64_t listener_id);
    void (*serve_datagram)(int socket); /* for such a socket, on the main thread */
    size_t connections_max;             /* more are closed */
    bool speaks_http;                   /* and first answered with 503 */
    size_t connection_count;
};

/* Takes ownership of `fd`. */
void listener_add(int64_t id, int fd, struct service *service);
/* Serves the connection `fd`, which it takes, as if it had come from that listener. */
void listener_adopt(int64_t id, int fd, struct service *service);
/* Call it once its clients have gone. Their connections end when what they sent is delivered. */
void listener_remove(int64_t id);

/* Accepts connections until `fd` is readable. */
void listeners_serve_until_readable(int fd);
/* Waits until every connection has ended, or for so long. */
void listeners_drain(int timeout_ms);
