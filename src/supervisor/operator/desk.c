#include "supervisor/operator/desk.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/sys/thread.h"
#include "supervisor/decide/approvals.h"
#include "supervisor/operator/reload.h"
#include "supervisor/run/ingress.h"

enum {
    CLIENTS_MAX = 32,
    MESSAGE_WAIT_S = 10, /* for the rest of a message, or for room to send one */
    EXHAUSTED_PAUSE_US = 10000,
};

struct operator_client {
    struct desk *desk; /* NULL while the slot is free */
    pthread_t thread;
    int socket;
    atomic_bool has_ended;
};

struct desk {
    struct shell *shell;
    struct runtime *runtime;
    const struct network *network;
    const struct strings *variables;
    int listener;
    int reserve;
    pthread_mutex_t order_lock; /* one order at a time */
    struct operator_client clients[CLIENTS_MAX];
};

static void send_reply(int socket, int r, const struct strings *reply, const struct error *err)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(OPERATOR_MESSAGE_MAX);
    if (r < 0) {
        message_put_number(&body, r);
        message_put_string(&body, err->text);
    } else {
        message_put_strings(&body, reply);
    }
    /* A client that has gone needs no reply. */
    int ignored __attribute__((unused)) =
        message_send(socket, r < 0 ? OPERATOR_REFUSED : OPERATOR_DONE, &body, NULL, 0);
}

/* Returns whether the watcher stays. */
static bool hear_watcher(struct approvals *approvals, int socket, bool *answers)
{
    AUTO_MESSAGE struct message message = { 0 };
    if (message_receive(socket, OPERATOR_MESSAGE_MAX, &message) < 0 || !*answers)
        return false;
    if (message.type == OPERATOR_ONLY_LOOK) {
        *answers = false;
        approvals_detach(approvals);
        return true;
    }
    int64_t id = message_get_number(&message.reader),
            approval = message_get_number(&message.reader);
    bool is_wide = message_get_number(&message.reader);
    if (message.type != OPERATOR_ANSWER || !approval_name(approval) ||
        !message_reader_finished(&message.reader))
        return false;
    approvals_answer(approvals, id, (enum approval)approval, is_wide);
    return true;
}

/* A question is open only while a watcher is attached, so the watchers' threads keep its time. */
static void serve_watcher(struct desk *desk, int socket, bool answers)
{
    struct approvals *approvals = enforcer_approvals(desk->runtime->enforcer);
    struct feed *feed = enforcer_feed(desk->runtime->enforcer);
    AUTO_CLOSE int wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake < 0)
        return;
    struct watcher watcher = { .socket = socket, .wake = wake };
    feed_add(feed, &watcher);
    if (answers)
        approvals_attach(approvals, &watcher);
    send_reply(socket, 0, &(struct strings){ 0 }, NULL);
    for (;;) {
        eventfd_read(wake, &(eventfd_t){ 0 });
        int wait_ms = approvals_expire_ms(approvals), has_more = feed_send(feed, &watcher);
        struct pollfd events[] = { { socket, (short)(POLLIN | (has_more > 0 ? POLLOUT : 0)), 0 },
                                   { wake, POLLIN, 0 } };
        if (has_more < 0 ||
            (poll(events, ARRAY_LEN(events), wait_ms) > 0 && (events[0].revents & ~POLLOUT) &&
             !hear_watcher(approvals, socket, &answers)))
            break;
    }
    if (answers)
        approvals_detach(approvals);
    feed_remove(feed, &watcher);
}

static int publish(struct desk *desk, struct message_reader *reader, struct error *err)
{
    struct ingress ingress = { .listen = { "127.0.0.1", (uint16_t)message_get_number(reader) } };
    ingress.workload_port = (uint16_t)message_get_number(reader);
    ingress.is_for_agent = message_get_number(reader);
    int r = ingress_open(desk->runtime, ingress.is_for_agent ? desk->network : NULL, &ingress, err);
    AUTO_FREE char *ports = string_format("%u:%u", ingress.listen.port, ingress.workload_port);
    telemetry_record_control(desk->runtime->telemetry, "port_published", ports, NULL,
                             r < 0 ? err->text : NULL);
    return r;
}

static int obey(struct desk *desk, struct message *order, struct strings *reply, struct error *err)
{
    const struct runtime *runtime = desk->runtime;
    switch (order->type) {
    case OPERATOR_RELOAD:
        return reload_policy(desk->shell, (enum reload_manner)message_get_number(&order->reader),
                             reply, err);
    case OPERATOR_PUBLISH:
        return publish(desk, &order->reader, err);
    case OPERATOR_FLUSH:
        telemetry_flush(runtime->telemetry);
        return 0;
    case OPERATOR_SHELL:
        strings_add(reply, runtime->processes->agent.workspace);
        strings_extend(reply, desk->variables, 0);
        return 0;
    case OPERATOR_DESCRIBE:
        strings_add(reply, runtime->config->file.path);
        strings_add(reply, runtime->processes->agent.workspace);
        return 0;
    default:
        return error_set(err, -EPROTO, "the box does not know this order");
    }
}

/* The mediator connects on a sandbox's behalf, so this process is never the operator. */
static int check_client(const struct desk *desk, int socket, struct message *order,
                        struct error *err)
{
    struct ucred peer;
    struct stat shown, own;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
        peer.uid != geteuid() || peer.pid == getpid() || order->fd_count != 1 ||
        (fcntl(order->fds[0], F_GETFL) & O_ACCMODE) != O_WRONLY ||
        fstat(order->fds[0], &shown) < 0 || fstat(desk->runtime->box_dir->lock, &own) < 0 ||
        shown.st_dev != own.st_dev || shown.st_ino != own.st_ino)
        return error_set(err, -EACCES, "only the user who started a box can steer it");
    if (message_get_number(&order->reader) != OPERATOR_VERSION)
        return error_set(err, -EPROTO, "another version of Box started this box; start it again");
    return 0;
}

static void *serve_client(void *argument)
{
    struct operator_client *client = argument;
    struct desk *desk = client->desk;
    AUTO_MESSAGE struct message order = { 0 };
    AUTO_STRINGS struct strings reply = { 0 };
    struct error err;
    int r = message_receive(client->socket, OPERATOR_MESSAGE_MAX, &order);
    r = r < 0 ? error_system(&err, r, "cannot read the order")
              : check_client(desk, client->socket, &order, &err);
    if (r == 0 && order.type == OPERATOR_WATCH) {
        serve_watcher(desk, client->socket, message_get_number(&order.reader));
    } else {
        pthread_mutex_lock(&desk->order_lock);
        r = r < 0 ? r : obey(desk, &order, &reply, &err);
        pthread_mutex_unlock(&desk->order_lock);
        send_reply(client->socket, r, &reply, &err);
    }
    shutdown(client->socket, SHUT_RDWR);
    client->has_ended = true;
    return NULL;
}

static void client_join(struct operator_client *client)
{
    pthread_join(client->thread, NULL);
    fd_close(&client->socket);
    client->desk = NULL;
}

void desk_accept(struct desk *desk)
{
    struct operator_client *vacant = NULL;
    for (struct operator_client *client = desk->clients; client < &desk->clients[CLIENTS_MAX];
         client++) {
        if (client->desk && client->has_ended)
            client_join(client);
        vacant = client->desk ? vacant : client;
    }
    AUTO_CLOSE int socket = file_accept(desk->listener, 0, &desk->reserve);
    if (socket < 0) {
        usleep(EXHAUSTED_PAUSE_US);
        return;
    }
    struct timeval wait = { .tv_sec = MESSAGE_WAIT_S };
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));
    if (vacant) {
        *vacant = (struct operator_client){ .desk = desk, .socket = socket };
        if (thread_start(&vacant->thread, serve_client, vacant) == 0) {
            socket = -1;
            return;
        }
        vacant->desk = NULL;
    }
    struct error err;
    send_reply(socket, error_set(&err, -EUSERS, "the box has no room for another connection"), NULL,
               &err);
}

/* `box list` finds a box by the path that it is bound to, where that fits. */
static int listen_for_operator(const struct box_dir *box, struct error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    AUTO_FREE char *path = path_join(box->root.path, OPERATOR_SOCKET_PATH);
    if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >=
        sizeof(address.sun_path))
        snprintf(address.sun_path, sizeof(address.sun_path),
                 "/proc/self/fd/%d/" OPERATOR_SOCKET_PATH, box->root.fd);
    /* This run holds the lock, so a socket that is there is a killed run's. */
    unlinkat(box->root.fd, OPERATOR_SOCKET_PATH, 0);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_system(err, -errno, "cannot listen on %s", path);
    return take_fd(&listener);
}

int desk_new(struct shell *shell, const struct network *network, const struct strings *variables,
             struct desk **ret, struct error *err)
{
    int listener = listen_for_operator(shell->runtime->box_dir, err);
    if (listener < 0)
        return listener;
    *ret = NEW(struct desk);
    **ret = (struct desk){ .shell = shell,
                           .runtime = shell->runtime,
                           .network = network,
                           .variables = variables,
                           .listener = listener,
                           .reserve = file_reserve(),
                           .order_lock = PTHREAD_MUTEX_INITIALIZER };
    return 0;
}

int desk_fd(const struct desk *desk)
{
    return desk->listener;
}

void desk_free(struct desk *desk)
{
    if (!desk)
        return;
    unlinkat(desk->runtime->box_dir->root.fd, OPERATOR_SOCKET_PATH, 0);
    fd_close(&desk->listener);
    fd_close(&desk->reserve);
    for (struct operator_client *client = desk->clients; client < &desk->clients[CLIENTS_MAX];
         client++) {
        if (!client->desk)
            continue;
        shutdown(client->socket, SHUT_RD);
        client_join(client);
    }
    free(desk);
}
