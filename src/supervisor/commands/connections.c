#include "supervisor/commands/connections.h"

#include <stdatomic.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "supervisor/commands/shim_request.h"

struct connection {
    struct connections *owner;
    struct connection *next;
    int socket;
    bool is_refused;
};

/* The threads beyond CONNECTIONS_MAX are refusing or closing. */
enum {
    THREADS_MAX = 2 * CONNECTIONS_MAX
};

static atomic_int served_count, thread_count;

void connections_init(struct connections *connections, void (*serve)(void *context, int socket),
                      void *context)
{
    *connections = (struct connections){ .serve = serve,
                                         .context = context,
                                         .lock = PTHREAD_MUTEX_INITIALIZER,
                                         .emptied = PTHREAD_COND_INITIALIZER };
}

static void refuse(int socket)
{
    shim_refuse(socket, STATUS_BOX_FAILED,
                "strands-box: too many commands and tools at once; the limit is %d",
                CONNECTIONS_MAX);
}

static void *serve_and_leave(void *argument)
{
    AUTO_FREE struct connection *connection = argument;
    struct connections *owner = connection->owner;
    if (connection->is_refused)
        refuse(connection->socket);
    else
        owner->serve(owner->context, connection->socket);

    pthread_mutex_lock(&owner->lock);
    struct connection **link = &owner->first;
    while (*link != connection)
        link = &(*link)->next;
    *link = connection->next;
    served_count -= !connection->is_refused;
    pthread_cond_signal(&owner->emptied);
    pthread_mutex_unlock(&owner->lock);

    /* This closes the descriptors that were sent and not read, and a socket among them can make
     * that last as long as the workload likes (socket(7), SO_LINGER). */
    fd_close(&connection->socket);
    thread_count--;
    return NULL;
}

static int start_thread(struct connections *connections, int socket, bool is_refused)
{
    AUTO_FREE struct connection *connection = NEW(struct connection);
    *connection = (struct connection){ connections, connections->first, socket, is_refused };

    int r = thread_start(NULL, serve_and_leave, connection);
    if (r == 0)
        connections->first = take_ptr(&connection);
    return r;
}

bool connections_can_add(void)
{
    return thread_count < THREADS_MAX;
}

void connections_add(struct connections *connections, int socket)
{
    pthread_mutex_lock(&connections->lock);
    bool is_refused = ++served_count > CONNECTIONS_MAX;
    thread_count++;
    int r = connections->is_stopping ? -ECANCELED : start_thread(connections, socket, is_refused);
    served_count -= is_refused || r < 0;
    pthread_mutex_unlock(&connections->lock);
    if (r == 0)
        return;
    thread_count--;
    shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: cannot take the request: %s",
                strerrordesc_np(-r));
    close(socket);
}

void connections_stop(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    connections->is_stopping = true;
    for (struct connection *connection = connections->first; connection;
         connection = connection->next)
        shutdown(connection->socket, SHUT_RDWR);
    while (connections->first)
        pthread_cond_wait(&connections->emptied, &connections->lock);
    pthread_mutex_unlock(&connections->lock);
}
