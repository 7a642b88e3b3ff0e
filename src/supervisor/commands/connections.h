/* Serves each connection from a shim on a thread of its own. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* In the whole box: aliases, and the tools that they have started. */
enum {
    CONNECTIONS_MAX = 512
};

struct connection;

struct connections {
    void (*serve)(void *context, int socket);
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t emptied;
    struct connection *first;
    bool is_stopping;
};

void connections_init(struct connections *connections, void (*serve)(void *context, int socket),
                      void *context);
/* False while too many are still being refused or closed. */
bool connections_can_add(void);
/* Takes the socket. Past the limit, its shim is refused at once. */
void connections_add(struct connections *connections, int socket);
/* Makes every connection look closed to its thread, and waits for the threads. */
void connections_stop(struct connections *connections);
