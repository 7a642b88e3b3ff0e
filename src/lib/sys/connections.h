/* Serves each socket on a thread of its own. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* Several sets of connections may share one. It must last as long as the process. */
struct connection_limit {
    int served_max;
    /* Optional. `cause` is -EUSERS past the limit, or says why there is no thread. */
    void (*refuse)(int socket, int cause);
    atomic_int served_count, thread_count;
};

/* Set the first three members, and zero the rest. */
struct connections {
    void (*serve)(void *context, int socket);
    void *context;
    struct connection_limit *limit;

    LIST_HEAD(, connection) all;
    bool is_stopping;
};

/* False while too many are still being refused or closed. */
bool connections_can_add(const struct connections *connections);
/* Takes the socket. Returns a negative errno if it got no thread. */
int connections_add(struct connections *connections, int socket);
/* Shuts every socket down, as `how` tells shutdown(2) to, and waits until all have been served. */
void connections_stop(struct connections *connections, int how);
