#include "lib/sys/connections.h"

#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"

struct connection {
    LIST_ENTRY(connection) link;
    struct connections *owner;
    int socket;
    bool is_refused;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_left = PTHREAD_COND_INITIALIZER;

static void *serve_and_leave(void *argument)
{
    AUTO_FREE struct connection *connection = argument;
    struct connection_limit *limit = connection->owner->limit;
    if (!connection->is_refused)
        connection->owner->serve(connection->owner->context, connection->socket);
    else if (limit->refuse)
        limit->refuse(connection->socket, -EUSERS);

    pthread_mutex_lock(&lock);
    LIST_REMOVE(connection, link);
    limit->served_count -= !connection->is_refused;
    pthread_cond_broadcast(&one_left);
    pthread_mutex_unlock(&lock);

    /* This closes the descriptors that were sent and not read, and a socket among them can make
     * that last as long as the workload likes (socket(7), SO_LINGER). */
    fd_close(&connection->socket);
    limit->thread_count--;
    return NULL;
}

static int start_thread(struct connections *connections, int socket)
{
    AUTO_LOCK(&lock);
    struct connection_limit *limit = connections->limit;
    AUTO_FREE struct connection *connection = NEW(struct connection);
    *connection = (struct connection){ .owner = connections,
                                       .socket = socket,
                                       .is_refused = limit->served_count >= limit->served_max };
    int r = connections->is_stopping ? -ECANCELED : thread_start(NULL, serve_and_leave, connection);
    if (r < 0)
        return r;
    limit->served_count += !connection->is_refused;
    limit->thread_count++;
    LIST_INSERT_HEAD(&connections->all, connection, link);
    connection = NULL;
    return 0;
}

bool connections_can_add(const struct connections *connections)
{
    return connections->limit->thread_count < 2 * connections->limit->served_max;
}

int connections_add(struct connections *connections, int socket)
{
    int r = start_thread(connections, socket);
    if (r < 0 && connections->limit->refuse)
        connections->limit->refuse(socket, r);
    if (r < 0)
        close(socket);
    return r;
}

void connections_stop(struct connections *connections, int how)
{
    AUTO_LOCK(&lock);
    connections->is_stopping = true;
    for (struct connection *each = LIST_FIRST(&connections->all); each;
         each = LIST_NEXT(each, link))
        shutdown(each->socket, how);
    while (!LIST_EMPTY(&connections->all))
        pthread_cond_wait(&one_left, &lock);
}
