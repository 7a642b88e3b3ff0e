#include "supervisor/operator/desk.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "policy/temporal/table.h"
#include "supervisor/decide/approvals.h"
#include "supervisor/operator/reload.h"
#include "supervisor/run/ingress.h"

enum {
    CLIENTS_MAX = 32,
    MESSAGE_WAIT_S = 10, /* for the rest of a message, or for room to send one */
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
    struct approvals *approvals = desk->shell->runtime->enforcer->approvals;
    struct feed *feed = &desk->shell->runtime->enforcer->feed;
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
    int r = ingress_open(desk->shell->runtime, ingress.is_for_agent ? desk->network : NULL,
                         &ingress, err);
    AUTO_FREE char *ports = string_format("%u:%u", ingress.listen.port, ingress.workload_port);
    telemetry_record_control(desk->shell->runtime->telemetry, "port_published", ports, NULL,
                             r < 0 ? err->text : NULL);
    return r;
}

static int obey(struct desk *desk, struct message *order, struct strings *reply, struct error *err)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    AUTO_LOCK(&one_at_a_time);
    const struct runtime *runtime = desk->shell->runtime;
    switch (order->type) {
    case OPERATOR_RELOAD: {
        enum reload_manner manner = (enum reload_manner)message_get_number(&order->reader);
        return reload_policy(desk->shell, manner, message_get_number(&order->reader), reply, err);
    }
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
    struct stat key;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
        peer.uid != geteuid() || peer.pid == getpid() || order->fd_count != 1 ||
        (fcntl(order->fds[0], F_GETFL) & O_ACCMODE) != O_WRONLY || fstat(order->fds[0], &key) < 0 ||
        !fd_is_file(desk->shell->runtime->box_dir->lock, &key))
        return error_set(err, -EACCES, "only the user who started a box can steer it");
    if (message_get_number(&order->reader) != OPERATOR_VERSION)
        return error_set(err, -EPROTO, "another version of Box started this box; start it again");
    return 0;
}

static void serve_client(void *context, int socket)
{
    struct desk *desk = context;
    AUTO_MESSAGE struct message order = { 0 };
    AUTO_STRINGS struct strings reply = { 0 };
    struct error err;
    socket_limit_waits(socket, MESSAGE_WAIT_S);
    int r = message_receive(socket, OPERATOR_MESSAGE_MAX, &order);
    r = r < 0 ? error_system(&err, r, "cannot read the order")
              : check_client(desk, socket, &order, &err);
    if (r == 0 && order.type == OPERATOR_WATCH)
        serve_watcher(desk, socket, message_get_number(&order.reader));
    else
        send_reply(socket, r < 0 ? r : obey(desk, &order, &reply, &err), &reply, &err);
}

static void turn_away(int socket, int cause)
{
    struct error err;
    send_reply(socket, error_set(&err, cause, "the box has no room for another connection"), NULL,
               &err);
}

int desk_open(struct desk *desk, struct shell *shell, const struct network *network,
              const struct strings *variables, struct error *err)
{
    static struct connection_limit limit = { CLIENTS_MAX, .refuse = turn_away };
    *desk = (struct desk){
        { .connections = { serve_client, desk, .limit = &limit } }, shell, network, variables
    };
    return box_socket_open(&desk->socket, shell->runtime->box_dir, OPERATOR_SOCKET_PATH, err);
}
