#include "supervisor/sandbox/sandbox.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "supervisor/sandbox/launcher.h"

struct sandbox {
    struct launcher *launcher;
    struct sandbox *environment; /* of a command that shares one, and its PID 1 */
    struct build_order order;
    bool is_repeated;
    int socket;       /* to its PID 1 */
    int start_socket; /* to its first process, until that has its program */
    pthread_mutex_t send_lock;
    bool has_ended;
};

int sandbox_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static int send_to_pid1(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                        const int *fds, size_t fd_count)
{
    AUTO_LOCK(&sandbox->send_lock);
    return message_send(sandbox->socket, type, body, fds, fd_count);
}

/* A failed send shows as the answer that follows it: PID 1's own error, or its absence. */
static void tell(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                 const int *fds, size_t fd_count)
{
    if (send_to_pid1(sandbox, type, body, fds, fd_count) < 0)
        shutdown(sandbox->socket, SHUT_WR);
}

static int build(struct launcher *launcher, const struct build_order *order, struct spare *ret,
                 struct error *err)
{
    AUTO_CLOSE int socket = launcher_ask(launcher, WIRE_NEW_SANDBOX, NULL, err);
    if (socket < 0)
        return socket;
    AUTO_CLOSE int ours = -1, theirs = -1;
    int r = socket_pair(&ours, &theirs);
    if (r < 0)
        return error_system(err, r, SETUP_FAILED);
    int fds[] = { theirs, order->network };
    r = message_send(socket, WIRE_BUILD, &order->body, fds, order->network < 0 ? 1 : 2);
    /* If the other end has closed, its answer says why. */
    if (r < 0 && r != -EPIPE && r != -ECONNRESET)
        return error_system(err, r, SETUP_FAILED ": cannot send the view");
    *ret = (struct spare){ .socket = take_fd(&socket), .start_socket = take_fd(&ours) };
    return 0;
}

int sandbox_new(struct launcher *launcher, const struct sandbox_plan *plan, struct sandbox **ret,
                struct error *err)
{
    AUTO(build_order_done) struct build_order order = build_order_for(plan);
    struct spare built = { -1, -1 };
    if (!plan->is_repeated || !spares_take(&launcher->spares, &order, &built)) {
        int r = build(launcher, &order, &built, err);
        if (r < 0)
            return r;
    }
    *ret = NEW(struct sandbox);
    **ret = (struct sandbox){ .launcher = launcher,
                              .order = order,
                              .is_repeated = plan->is_repeated,
                              .socket = built.socket,
                              .start_socket = built.start_socket,
                              .send_lock = PTHREAD_MUTEX_INITIALIZER };
    order = (struct build_order){ 0 };
    return 0;
}

int sandbox_wait_ready(struct sandbox *environment, struct error *err)
{
    AUTO_MESSAGE struct message answer = { 0 };
    fd_close(&environment->start_socket);
    return link_expect(environment->socket, WIRE_READY, &answer, err);
}

int sandbox_new_command(struct sandbox *environment, unsigned untrapped, struct sandbox **ret,
                        struct error *err)
{
    AUTO_CLOSE int ours = -1, theirs = -1, our_start = -1, their_start = -1;
    int r = socket_pair(&ours, &theirs);
    if (r == 0)
        r = socket_pair(&our_start, &their_start);
    if (r == 0)
        r = send_to_pid1(environment, WIRE_NEW_COMMAND, MESSAGE_NUMBERS(untrapped),
                         (int[]){ theirs, their_start }, 2);
    if (r < 0)
        return error_system(err, r, "cannot reach the commands' sandbox");
    *ret = NEW(struct sandbox);
    **ret = (struct sandbox){ .launcher = environment->launcher,
                              .environment = environment,
                              .socket = take_fd(&ours),
                              .start_socket = take_fd(&our_start),
                              .send_lock = PTHREAD_MUTEX_INITIALIZER };
    return 0;
}

void sandbox_build_spare(struct sandbox *sandbox)
{
    struct launcher *launcher = sandbox->launcher;
    struct spare spare = { -1, -1 };
    /* If this fails, the next launch builds its own, and says why if that fails too. */
    struct error ignored;
    if (sandbox->is_repeated && build(launcher, &sandbox->order, &spare, &ignored) == 0)
        spares_keep(&launcher->spares, &sandbox->order, spare);
    build_order_done(&sandbox->order);
}

int sandbox_start(struct sandbox *sandbox, const struct program *program, struct confinement *ret,
                  struct error *err)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(WIRE_MESSAGE_MAX);
    wire_put_program(&body, program);
    int sent = message_send(sandbox->start_socket, WIRE_START, &body, program->inheritance.fds,
                            program->inheritance.fd_count);
    fd_close(&sandbox->start_socket);
    if (sent < 0 && sent != -EPIPE && sent != -ECONNRESET)
        return error_system(err, sent, SETUP_FAILED ": cannot send the program");

    AUTO_MESSAGE struct message answer = { 0 };
    int r = link_expect(sandbox->socket, WIRE_CONFINED, &answer, err);
    if (r < 0)
        return r;
    if (sent < 0 || answer.fd_count < 2)
        return error_system(err, sent < 0 ? sent : -EPROTO, "lost contact with a sandbox");
    ret->backend = sandbox->launcher->backend->mediator;
    ret->pid1 = (pid_t)message_get_number(&answer.reader);
    ret->root = take_fd(&answer.fds[0]);
    ret->listener = take_fd(&answer.fds[1]);
    ret->uncovered_root = answer.fd_count > 2 ? take_fd(&answer.fds[2]) : -1;
    return 0;
}

int sandbox_fd(const struct sandbox *sandbox)
{
    return sandbox->socket;
}

int sandbox_next_event(struct sandbox *sandbox, struct sandbox_event *ret, struct error *err)
{
    AUTO_MESSAGE struct message answer = { 0 };
    int r = link_receive(sandbox->socket, &answer, err);
    if (r < 0)
        return r;
    sandbox->has_ended = answer.type == WIRE_ENDED;
    *ret = (struct sandbox_event){ sandbox->has_ended, (int)message_get_number(&answer.reader) };
    return 0;
}

void sandbox_signal(struct sandbox *sandbox, int signal_number)
{
    tell(sandbox, WIRE_SIGNAL, MESSAGE_NUMBERS(signal_number), NULL, 0);
}

void sandbox_terminate(struct sandbox *sandbox)
{
    tell(sandbox, WIRE_TERMINATE, NULL, NULL, 0);
}

void sandbox_give_terminal(struct sandbox *sandbox, int terminal)
{
    tell(sandbox, WIRE_FOREGROUND, NULL, &terminal, 1);
}

/* The answer has a socket of its own, since several threads may be asking. `file` may be -1. */
static int ask_pid1(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                    int file)
{
    AUTO_CLOSE int ours = -1;
    int theirs = -1;
    int r = socket_pair(&ours, &theirs);
    if (r < 0)
        return r;
    tell(sandbox->environment ?: sandbox, type, body, (int[]){ theirs, file }, file < 0 ? 1 : 2);
    fd_close(&theirs);

    AUTO_MESSAGE struct message answer = { 0 };
    r = message_receive(ours, sizeof(int64_t), &answer);
    return r < 0 ? r : (int)message_get_number(&answer.reader);
}

void sandbox_tell_keeper(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                         int fd)
{
    tell(sandbox->environment ?: sandbox, type, body, &fd, fd >= 0);
}

int sandbox_cover(struct sandbox *sandbox, const char *path)
{
    if (!sandbox->launcher->backend->has_mounts)
        return 0;
    AUTO_BUFFER struct buffer body = buffer_with_limit(WIRE_MESSAGE_MAX);
    message_put_string(&body, path);
    return ask_pid1(sandbox, WIRE_COVER, &body, -1);
}

int sandbox_let_run(struct sandbox *command, int file)
{
    return ask_pid1(command, WIRE_LET_RUN, NULL, file);
}

int sandbox_write_memory(struct sandbox *sandbox, int pidfd, pid_t inner_process, uint64_t address,
                         struct slice bytes)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(WIRE_MESSAGE_MAX);
    message_put_number(&body, inner_process);
    message_put_number(&body, (int64_t)address);
    message_put_bytes(&body, bytes);
    return ask_pid1(sandbox, WIRE_WRITE_MEMORY, &body, pidfd);
}

void sandbox_kill(struct sandbox *sandbox)
{
    shutdown(sandbox->socket, SHUT_WR);
    AUTO_MESSAGE struct message answer = { 0 };
    while (!sandbox->has_ended)
        sandbox->has_ended = message_receive(sandbox->socket, WIRE_MESSAGE_MAX, &answer) < 0 ||
                             answer.type == WIRE_ENDED;
}

void sandbox_free(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox_kill(sandbox);
    fd_close(&sandbox->socket);
    fd_close(&sandbox->start_socket);
    build_order_done(&sandbox->order);
    free(sandbox);
}
