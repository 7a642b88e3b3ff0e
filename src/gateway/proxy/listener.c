#include "gateway/proxy/listener.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"

enum {
    /* Without a pause, a lack of descriptors would make the accepting loop spin. */
    SHORTAGE_PAUSE_MS = 50,
};

struct listener {
    int64_t id;
    int fd;
    struct service *service;
    bool takes_datagrams;
};

struct accepted {
    LIST_ENTRY(accepted) link;
    int64_t listener_id;
    int fd;
    struct service *service;
};

static struct listener *listeners;
static size_t listener_count;
static int reserve = -1;

/* Guards the list and each service's count. A connection leaves the list before it is closed. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_has_ended = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, accepted) connections;

void listener_add(int64_t id, int fd, struct service *service)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
    *ARRAY_APPEND(listeners, listener_count) =
        (struct listener){ id, fd, service, type == SOCK_DGRAM && service->serve_datagram };
}

void listener_remove(int64_t id)
{
    for (size_t i = 0; i < listener_count; i++) {
        if (listeners[i].id == id) {
            fd_close(&listeners[i].fd);
            listeners[i] = listeners[--listener_count];
        }
    }
    AUTO_LOCK(&lock);
    for (struct accepted *at = LIST_FIRST(&connections); at; at = LIST_NEXT(at, link))
        if (at->listener_id == id)
            shutdown(at->fd, SHUT_WR);
}

static bool admit(struct accepted *connection)
{
    struct service *service = connection->service;
    AUTO_LOCK(&lock);
    bool has_room = service->connection_count < service->connections_max;
    if (has_room) {
        service->connection_count++;
        LIST_INSERT_HEAD(&connections, connection, link);
    }
    return has_room;
}

static void dismiss(struct accepted *connection)
{
    AUTO_LOCK(&lock);
    connection->service->connection_count--;
    LIST_REMOVE(connection, link);
    pthread_cond_signal(&one_has_ended);
}

static void plead_shortage(int fd, const struct service *service)
{
    static const char answer[] = "HTTP/1.1 503 Too Many Connections To The Gateway\r\n"
                                 "Content-Length: 0\r\nConnection: close\r\n\r\n";
    if (service->speaks_http) {
        recv(fd, NULL, HTTP_HEAD_MAX, MSG_TRUNC);
        send(fd, answer, strlen(answer), MSG_NOSIGNAL);
        shutdown(fd, SHUT_WR);
    }
}

static void *serve_connection(void *argument)
{
    AUTO_FREE struct accepted *connection = argument;
    AUTO_STREAM struct stream client = stream_of(connection->fd);
    if (stream_meet_client(&client) == 0) {
        connection->service->serve(&client, connection->listener_id);
        stream_finish(&client);
    } else {
        plead_shortage(client.fd, connection->service);
    }
    dismiss(connection);
    return NULL;
}

static bool start_thread(struct accepted *connection)
{
    bool started = thread_start(NULL, serve_connection, connection) == 0;
    if (!started)
        dismiss(connection);
    return started;
}

static void turn_away(int fd, const struct service *service)
{
    plead_shortage(fd, service);
    close(fd);
}

void listener_adopt(int64_t id, int fd, struct service *service)
{
    struct accepted *connection = NEW(struct accepted);
    *connection = (struct accepted){ .listener_id = id, .fd = fd, .service = service };
    if (!admit(connection) || !start_thread(connection)) {
        turn_away(fd, service);
        free(connection);
    }
}

static void accept_one(const struct listener *listener)
{
    if (listener->takes_datagrams) {
        listener->service->serve_datagram(listener->fd);
        return;
    }
    int fd = file_accept(listener->fd, SOCK_NONBLOCK, &reserve);
    if (fd >= 0 && reserve >= 0)
        listener_adopt(listener->id, fd, listener->service);
    else if (fd >= 0)
        turn_away(fd, listener->service);
    else if (fd != -EAGAIN && fd != -ECONNABORTED)
        poll(NULL, 0, SHORTAGE_PAUSE_MS);
}

void listeners_serve_until_readable(int fd)
{
    AUTO_FREE struct pollfd *waits = memory_zeroed(listener_count + 1, sizeof(*waits));
    for (size_t i = 0; i <= listener_count; i++)
        waits[i] =
            (struct pollfd){ .fd = i < listener_count ? listeners[i].fd : fd, .events = POLLIN };
    while (!waits[listener_count].revents)
        if (poll(waits, listener_count + 1, -1) > 0)
            for (size_t i = 0; i < listener_count; i++)
                if (waits[i].revents)
                    accept_one(&listeners[i]);
}

void listeners_drain(int timeout_ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + timeout_ms;
    AUTO_LOCK(&lock);
    while (!LIST_EMPTY(&connections) && thread_wait_until(&one_has_ended, &lock, deadline_ms))
        continue;
}
