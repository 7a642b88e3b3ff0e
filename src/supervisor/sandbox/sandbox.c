#include "supervisor/sandbox/sandbox.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"
#include "lib/wire/launcher.h"
#include "lib/wire/run_limits.h"
#include "supervisor/sandbox/spares.h"
#include "supervisor/traced/backend.h"

#define SETUP_FAILED "containment setup failed during containment apply"

struct sandbox_backend {
    const char *name;
    const struct mediator_backend *mediator;
    bool has_mounts;
};

struct launcher {
    const struct sandbox_backend *backend;
    pid_t pid;
    int socket;
    pthread_mutex_t send_lock;
    struct spares spares;
};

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

static const struct sandbox_backend *chosen_backend(void)
{
    static const struct sandbox_backend namespaces = { BACKEND_NAMESPACES, NULL, true };
    static const struct sandbox_backend traced = { BACKEND_TRACED, &traced_mediator_backend,
                                                   false };
    const char *asked = getenv("BOX_BACKEND");
    if (!asked || !*asked || text_equal(asked, "auto") || text_equal(asked, namespaces.name))
        return &namespaces;
    return text_equal(asked, traced.name) ? &traced : NULL;
}

const char *sandbox_backend_name(void)
{
    return chosen_backend() ? chosen_backend()->name : NULL;
}

int sandbox_landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const char *asked = getenv("BOX_LANDLOCK_ABI");
    long most = asked ? strtol(asked, NULL, 10) : abi;
    return (int)(most < abi ? most : abi);
}

bool sandbox_memory_is_closed(void)
{
    AUTO_BUFFER struct buffer scope = buffer_with_limit(KIB);
    return file_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", &scope) >= 0 &&
           slice_is(slice_trim(buffer_slice(&scope)), "3");
}

int sandbox_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static int open_pair(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return or_errno(-1);
    *ours = pair[0];
    *theirs = pair[1];
    return 0;
}

static int send_locked(pthread_mutex_t *lock, int socket, enum wire_type type,
                       const struct buffer *body, const int *fds, size_t fd_count)
{
    pthread_mutex_lock(lock);
    int r = message_send(socket, type, body, fds, fd_count);
    pthread_mutex_unlock(lock);
    return r;
}

static int describe_failure(struct message_reader *reader, struct error *err)
{
    static const char *const steps[] = { [STEP_READ] = "config read",
                                         [STEP_APPLY] = "containment apply",
                                         [STEP_ENVIRONMENT] = "target environment",
                                         [STEP_EXEC] = "target exec" };
    size_t step = (size_t)message_get_number(reader) % ARRAY_LEN(steps);
    int code = (int)message_get_number(reader);
    error_describe(err, "containment setup failed during %s: %s: %s", steps[step],
                   message_get_string(reader), strerror(code));
    /* A program that was found and judged fails so only if the mediator cannot read its path. */
    err->blames_machine = step == STEP_APPLY ? code != ESTALE : step == STEP_EXEC && code == EPERM;
    return -EPERM;
}

/* Receives the next answer, turning WIRE_FAILED into an error. */
static int receive(int socket, struct message *answer, struct error *err)
{
    int r = message_receive(socket, WIRE_MESSAGE_MAX, answer);
    if (r < 0)
        return error_system(err, r, "lost contact with a sandbox");
    return answer->type == WIRE_FAILED ? describe_failure(&answer->reader, err) : 0;
}

static int expect(int socket, enum wire_type type, struct message *answer, struct error *err)
{
    int r = receive(socket, answer, err);
    if (r == 0 && answer->type != type)
        return error_of_machine(err,
                                error_set(err, -EPROTO, SETUP_FAILED ": its process ended early"));
    return r;
}

static int spawn_launcher(const char *path, struct run_limits limits, int socket, pid_t *ret_pid)
{
    AUTO_FREE char *processes = string_format("%lld", (long long)limits.processes);
    AUTO_FREE char *tmp_bytes = string_format("%lld", (long long)limits.tmp_bytes);
    char *argv[] = { "box-launcher", processes, tmp_bytes, (char *)sandbox_backend_name(), NULL };
    struct spawn spawn = { .path = path, .argv = argv, .has_own_group = true };
    int fds[] = { SPAWN_DEV_NULL, SPAWN_DEV_NULL, SPAWN_DEV_NULL, [LAUNCHER_FD] = socket };
    pid_t pid = spawn_start(&spawn, fds, ARRAY_LEN(fds));
    if (pid > 0)
        *ret_pid = pid;
    return pid < 0 ? pid : 0;
}

int launcher_start(struct launcher **ret, struct error *err)
{
    const struct sandbox_backend *backend = chosen_backend();
    if (!backend)
        return error_set(err, -EINVAL, "BOX_BACKEND must be auto, namespaces or traced");
    struct run_limits limits;
    int r = run_limits_read(&limits, err);
    if (r < 0)
        return r;
    AUTO_FREE char *path = NULL;
    r = helper_locate("launcher", "box-launcher", &path, err);
    if (r < 0)
        return r;

    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    pid_t pid = 0;
    r = open_pair(&ours, &theirs);
    if (r == 0)
        r = spawn_launcher(path, limits, theirs, &pid);
    if (r < 0)
        return error_system(err, r, "cannot start %s", path);

    *ret = NEW(struct launcher);
    **ret =
        (struct launcher){ backend, pid, take_fd(&ours), PTHREAD_MUTEX_INITIALIZER, SPARES_NONE };
    return 0;
}

int launcher_wait_ready(struct launcher *launcher, const char *directory, struct error *err)
{
    if (sandbox_landlock_abi() < LANDLOCK_ABI_REFER)
        return error_of_machine(
            err,
            error_set(err, -ENOSYS,
                      SETUP_FAILED ": this kernel has no Landlock, or one older than version %d",
                      LANDLOCK_ABI_REFER));
    AUTO_BUFFER struct buffer stage = buffer_with_limit(PATH_MAX);
    buffer_printf(&stage, "%s/sandboxes%c", directory, '\0');
    /* If the launcher has gone, its answer says why. */
    if (!launcher->backend->has_mounts &&
        message_send(launcher->socket, WIRE_STAGE, &stage, NULL, 0) < 0)
        shutdown(launcher->socket, SHUT_WR);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = expect(launcher->socket, WIRE_READY, &answer, err);
    if (r == 0 && !message_get_number(&answer.reader))
        log_warning("the number of processes is not limited: for root, that needs Linux 6.14");
    return r;
}

int launcher_fd(const struct launcher *launcher)
{
    return launcher->socket;
}

void launcher_dismiss(struct launcher *launcher)
{
    if (!launcher)
        return;
    spares_done(&launcher->spares);
    fd_close(&launcher->socket);
}

void launcher_stop(struct launcher *launcher)
{
    if (!launcher)
        return;
    launcher_dismiss(launcher);
    TEMP_FAILURE_RETRY(waitpid(launcher->pid, NULL, 0));
    free(launcher);
}

/* Has the launcher make a process, and returns the socket to it. */
static int ask_launcher(struct launcher *launcher, enum wire_type type, const struct buffer *body,
                        struct error *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    int r = open_pair(&ours, &theirs);
    if (r == 0)
        r = send_locked(&launcher->send_lock, launcher->socket, type, body, &theirs, 1);
    return r < 0 ? error_system(err, r, "cannot reach the launcher") : take_fd(&ours);
}

int network_request(struct launcher *launcher, const uint16_t *ports, size_t port_count,
                    struct network *network, struct error *err)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(NETWORK_LISTENERS_MAX * sizeof(int64_t));
    for (size_t i = 0; i < port_count; i++)
        message_put_number(&body, ports[i]);
    *network = NETWORK_NONE;
    network->pending = ask_launcher(launcher, WIRE_NEW_NETWORK, &body, err);
    return network->pending < 0 ? network->pending : 0;
}

int network_wait_ready(struct network *network, struct error *err)
{
    AUTO_CLOSE int pending = take_fd(&network->pending);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = expect(pending, WIRE_READY, &answer, err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < answer.fd_count && i <= NETWORK_LISTENERS_MAX; i++)
        *(i == 0 ? &network->namespace : &network->listeners[i - 1]) = take_fd(&answer.fds[i]);
    return 0;
}

void network_done(struct network *network)
{
    fd_close(&network->pending);
    fd_close(&network->namespace);
    for (size_t i = 0; i < NETWORK_LISTENERS_MAX; i++)
        fd_close(&network->listeners[i]);
}

int network_connect(struct launcher *launcher, int namespace, uint16_t port)
{
    struct error ignored;
    AUTO_BUFFER struct buffer body = buffer_with_limit(sizeof(int64_t));
    message_put_number(&body, port);
    AUTO_CLOSE int socket = ask_launcher(launcher, WIRE_CONNECT, &body, &ignored);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = socket < 0 ? socket : message_send(socket, WIRE_CONNECT, NULL, &namespace, 1);
    if (r == 0)
        r = expect(socket, WIRE_READY, &answer, &ignored);
    return r == 0 && answer.fd_count == 1 ? take_fd(&answer.fds[0]) : -ECONNREFUSED;
}

/* A failed send shows as the answer that follows it: PID 1's own error, or its absence. */
static void tell(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                 const int *fds, size_t fd_count)
{
    if (send_locked(&sandbox->send_lock, sandbox->socket, type, body, fds, fd_count) < 0)
        shutdown(sandbox->socket, SHUT_WR);
}

static int build(struct launcher *launcher, const struct build_order *order, struct spare *ret,
                 struct error *err)
{
    AUTO_CLOSE int socket = ask_launcher(launcher, WIRE_NEW_SANDBOX, NULL, err);
    if (socket < 0)
        return socket;
    AUTO_CLOSE int theirs = -1;
    AUTO_CLOSE int ours = -1;
    int r = open_pair(&ours, &theirs);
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
    return expect(environment->socket, WIRE_READY, &answer, err);
}

int sandbox_new_command(struct sandbox *environment, unsigned untrapped, struct sandbox **ret,
                        struct error *err)
{
    AUTO_CLOSE int ours = -1, theirs = -1, our_start = -1, their_start = -1;
    AUTO_BUFFER struct buffer body = buffer_with_limit(sizeof(int64_t));
    message_put_number(&body, untrapped);
    int r = open_pair(&ours, &theirs);
    if (r == 0)
        r = open_pair(&our_start, &their_start);
    if (r == 0)
        r = send_locked(&environment->send_lock, environment->socket, WIRE_NEW_COMMAND, &body,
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
    int r = expect(sandbox->socket, WIRE_CONFINED, &answer, err);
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
    int r = receive(sandbox->socket, &answer, err);
    if (r < 0)
        return r;
    sandbox->has_ended = answer.type == WIRE_ENDED;
    *ret = (struct sandbox_event){ sandbox->has_ended, (int)message_get_number(&answer.reader) };
    return 0;
}

void sandbox_signal(struct sandbox *sandbox, int signal_number)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(sizeof(int64_t));
    message_put_number(&body, signal_number);
    tell(sandbox, WIRE_SIGNAL, &body, NULL, 0);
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
static int ask_init(struct sandbox *sandbox, enum wire_type type, const struct buffer *body,
                    int file)
{
    AUTO_CLOSE int ours = -1;
    int theirs = -1;
    int r = open_pair(&ours, &theirs);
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
    return ask_init(sandbox, WIRE_COVER, &body, -1);
}

int sandbox_let_run(struct sandbox *environment, int file)
{
    return ask_init(environment, WIRE_LET_RUN, NULL, file);
}

int sandbox_write_memory(struct sandbox *sandbox, int pidfd, pid_t inner_process, uint64_t address,
                         struct slice bytes)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(WIRE_MESSAGE_MAX);
    message_put_number(&body, inner_process);
    message_put_number(&body, (int64_t)address);
    message_put_bytes(&body, bytes);
    return ask_init(sandbox, WIRE_WRITE_MEMORY, &body, pidfd);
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
