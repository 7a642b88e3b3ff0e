#include "supervisor/state/box_socket.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

/* Out of descriptors, the listener stays readable; commands that end free some. */
enum {
    EXHAUSTED_PAUSE_US = 10000
};

int box_socket_open(struct box_socket *server, const struct box_dir *box, const char *name,
                    struct error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    AUTO_FREE char *path = path_join(box->root.path, name);
    /* `box list` finds a box by the path that it is bound to, where that fits. */
    if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >=
        sizeof(address.sun_path))
        snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", box->root.fd,
                 name);
    /* This run holds the lock, so a socket that is there is a killed run's. */
    unlink(path);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_system(err, -errno, "cannot listen on %s", path);
    server->path = take_ptr(&path);
    server->listener = take_fd(&listener);
    server->reserve = file_reserve();
    return 0;
}

int box_socket_accept(struct box_socket *server, struct error *err)
{
    int socket = connections_can_add(&server->connections)
                     ? file_accept(server->listener, 0, &server->reserve)
                     : -EMFILE;
    if (socket >= 0)
        connections_add(&server->connections, socket);
    else if (socket == -EMFILE || socket == -ENFILE || socket == -ENOMEM || socket == -ENOBUFS)
        usleep(EXHAUSTED_PAUSE_US);
    else if (socket != -EAGAIN && socket != -EINTR && socket != -ECONNABORTED)
        return error_system(err, socket, "cannot accept on %s", server->path);
    return 0;
}

void box_socket_close(struct box_socket *server, int how)
{
    if (!server->path)
        return;
    unlink(server->path);
    connections_stop(&server->connections, how);
    fd_close(&server->listener);
    fd_close(&server->reserve);
    free(take_ptr(&server->path));
}
