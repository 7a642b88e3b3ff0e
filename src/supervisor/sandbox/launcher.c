#include "supervisor/sandbox/launcher.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"
#include "lib/wire/run_limits.h"
#include "supervisor/traced/backend.h"

static const struct sandbox_backend namespaces = { BACKEND_NAMESPACES, NULL, NULL, true };
static const struct sandbox_backend traced = {
    BACKEND_TRACED, "it is less tight and slower, with no UDP, debuggers or limit on /tmp",
    &traced_mediator_backend, false
};

static const char *asked_backend(void)
{
    return variable_or("BOX_BACKEND", BACKEND_AUTO);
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
    return code == ENOSPC ? -ENOSPC : -EPERM;
}

int link_receive(int socket, struct message *answer, struct error *err)
{
    int r = message_receive(socket, WIRE_MESSAGE_MAX, answer);
    if (r < 0)
        return error_system(err, r, "lost contact with a sandbox");
    return answer->type == WIRE_FAILED ? describe_failure(&answer->reader, err) : 0;
}

int link_expect(int socket, enum wire_type type, struct message *answer, struct error *err)
{
    int r = link_receive(socket, answer, err);
    if (r == 0 && answer->type != type)
        return error_of_machine(err,
                                error_set(err, -EPROTO, SETUP_FAILED ": its process ended early"));
    return r;
}

int launcher_start(struct launcher **ret, struct error *err)
{
    const char *asked = asked_backend();
    if (!text_equal(asked, BACKEND_AUTO) && !text_equal(asked, namespaces.name) &&
        !text_equal(asked, traced.name))
        return error_set(err, -EINVAL, "BOX_BACKEND must be auto, namespaces or traced");
    struct run_limits limits;
    int r = run_limits_read(&limits, err);
    if (r < 0)
        return r;
    AUTO_CLOSE int ours = -1, theirs = -1;
    if ((r = socket_pair(&ours, &theirs)) < 0)
        return error_system(err, r, "cannot start the launcher");
    AUTO_FREE char *processes = string_format("%lld", (long long)limits.processes);
    AUTO_FREE char *tmp_bytes = string_format("%lld", (long long)limits.tmp_bytes);
    char *argv[] = { "box-launcher", processes, tmp_bytes, (char *)asked, NULL };
    int fds[] = { SPAWN_DEV_NULL, SPAWN_DEV_NULL, SPAWN_DEV_NULL, [LAUNCHER_FD] = theirs };
    pid_t pid = helper_start("launcher", argv, (struct spawn){ .has_own_group = true }, fds,
                             ARRAY_LEN(fds), err);
    if (pid < 0)
        return pid;

    *ret = NEW(struct launcher);
    **ret = (struct launcher){ .pid = pid, .socket = take_fd(&ours), .spares = SPARES_NONE };
    return 0;
}

int launcher_wait_choice(struct launcher *launcher, const struct backend_choice **ret,
                         struct error *err)
{
    AUTO_MESSAGE struct message answer = { 0 };
    int r = link_expect(launcher->socket, WIRE_READY, &answer, err);
    if (r < 0)
        return r;
    const struct sandbox_backend *backend = launcher->backend =
        message_get_number(&answer.reader) ? &traced : &namespaces;
    const char *refusal = message_get_string(&answer.reader);
    launcher->choice = (struct backend_choice){
        backend->name, backend->shortfalls,
        *refusal ? string_format("because namespaces are refused here (%s)", refusal)
                 : string_copy(text_equal(asked_backend(), backend->name)
                                   ? "because BOX_BACKEND asks for it"
                                   : "the default"),
        *refusal
    };
    *ret = &launcher->choice;
    return 0;
}

void launcher_disclose(const struct launcher *launcher)
{
    const struct backend_choice *choice = &launcher->choice;
    if (!choice->shortfalls)
        return;
    log_notice("using the %s back end, %s", choice->name, choice->reason);
    log_notice("%s; `box doctor` tells more", choice->shortfalls);
}

int launcher_wait_ready(struct launcher *launcher, const char *directory, struct error *err)
{
    if (sandbox_landlock_abi() < LANDLOCK_ABI_REFER)
        return error_of_machine(
            err,
            error_set(err, -ENOSYS,
                      SETUP_FAILED ": this kernel has no Landlock, or one older than version %d",
                      LANDLOCK_ABI_REFER));
    const struct backend_choice *choice;
    int r = launcher_wait_choice(launcher, &choice, err);
    if (r < 0)
        return r;
    if (!launcher->backend->has_mounts && variable_or("BOX_MAX_TMP_MIB", NULL))
        return error_set(err, -ENOTSUP,
                         "the %s back end, which is in use %s, cannot enforce BOX_MAX_TMP_MIB; "
                         "limit the file system that holds box_dir",
                         choice->name, choice->reason);
    AUTO_BUFFER struct buffer stage = buffer_with_limit(PATH_MAX);
    buffer_printf(&stage, "%s/sandboxes%c", directory, '\0');
    /* If the launcher has gone, its answer says why. */
    if (!launcher->backend->has_mounts &&
        message_send(launcher->socket, WIRE_STAGE, &stage, NULL, 0) < 0)
        shutdown(launcher->socket, SHUT_WR);
    AUTO_MESSAGE struct message answer = { 0 };
    r = link_expect(launcher->socket, WIRE_READY, &answer, err);
    if (r < 0 && choice->is_fallback)
        return error_wrap(err, r, "Box needs the %s back end %s", choice->name, choice->reason);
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
    free(launcher->choice.reason);
    free(launcher);
}

int launcher_ask(struct launcher *launcher, enum wire_type type, const struct buffer *body,
                 struct error *err)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    int r = socket_pair(&ours, &theirs);
    if (r == 0)
        r = message_send(launcher->socket, type, body, &theirs, 1);
    return r < 0 ? error_system(err, r, "cannot reach the launcher") : take_fd(&ours);
}

int network_request(struct launcher *launcher, const uint16_t *ports, size_t port_count,
                    struct network *network, struct error *err)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(NETWORK_LISTENERS_MAX * sizeof(int64_t));
    for (size_t i = 0; i < port_count; i++)
        message_put_number(&body, ports[i]);
    *network = NETWORK_NONE;
    network->pending = launcher_ask(launcher, WIRE_NEW_NETWORK, &body, err);
    return network->pending < 0 ? network->pending : 0;
}

int network_wait_ready(struct network *network, struct error *err)
{
    AUTO_CLOSE int pending = take_fd(&network->pending);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = link_expect(pending, WIRE_READY, &answer, err);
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
    AUTO_CLOSE int socket = launcher_ask(launcher, WIRE_CONNECT, MESSAGE_NUMBERS(port), &ignored);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = socket < 0 ? socket : message_send(socket, WIRE_CONNECT, NULL, &namespace, 1);
    if (r == 0)
        r = link_expect(socket, WIRE_READY, &answer, &ignored);
    return r == 0 && answer.fd_count == 1 ? take_fd(&answer.fds[0]) : -ECONNREFUSED;
}
