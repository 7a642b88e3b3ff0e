#include "supervisor/commands/broker.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "supervisor/commands/command.h"
#include "supervisor/peers/mcp/alias.h"

/* Out of descriptors, the listener stays readable; commands that end free some. */
enum {
    EXHAUSTED_PAUSE_US = 10000
};

struct broker {
    struct shell shell;
    struct connections aliases;
    int listener;
    int reserve;
};

static void serve_alias(void *context, int socket)
{
    struct broker *broker = context;
    AUTO_SHIM_REQUEST struct shim_request request = { 0 };
    if (shim_request_receive(socket, SHIM_RUN_ALIAS, &request) &&
        !command_run(&broker->shell, socket, &request))
        mcp_alias_run(broker->shell.runtime, socket, &request);
}

static int listen_for_aliases(const struct runtime *runtime, struct error *err)
{
    const char *path = runtime->broker_socket;
    struct sockaddr_un address = box_dir_socket_address(runtime->box_dir);
    /* This run holds the lock, so a socket that is there is a killed run's. */
    unlink(path);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_system(err, -errno, "cannot listen on %s", path);
    return take_fd(&listener);
}

int broker_new(struct runtime *runtime, struct view *agent_view, struct broker **ret,
               struct error *err)
{
    struct broker *broker = NEW(struct broker);
    broker->reserve = file_reserve();
    connections_init(&broker->aliases, serve_alias, broker);
    int r = shell_init(&broker->shell, runtime, agent_view, err);
    broker->listener = r < 0 ? r : listen_for_aliases(runtime, err);
    if (broker->listener < 0) {
        r = broker->listener;
        broker_free(broker);
        return r;
    }
    *ret = broker;
    return 0;
}

struct shell *broker_shell(struct broker *broker)
{
    return &broker->shell;
}

int broker_fd(const struct broker *broker)
{
    return broker->listener;
}

int broker_accept(struct broker *broker, struct error *err)
{
    int socket =
        connections_can_add() ? file_accept(broker->listener, 0, &broker->reserve) : -EMFILE;
    if (socket >= 0)
        connections_add(&broker->aliases, socket);
    else if (socket == -EMFILE || socket == -ENFILE || socket == -ENOMEM || socket == -ENOBUFS)
        usleep(EXHAUSTED_PAUSE_US);
    else if (socket != -EAGAIN && socket != -EINTR && socket != -ECONNABORTED)
        return error_system(err, socket, "the broker failed");
    return 0;
}

void broker_free(struct broker *broker)
{
    if (!broker)
        return;
    if (broker->listener >= 0)
        unlink(broker->shell.runtime->broker_socket);
    shell_stop(&broker->shell);
    connections_stop(&broker->aliases);
    fd_close(&broker->listener);
    fd_close(&broker->reserve);
    shell_done(&broker->shell);
    free(broker);
}
