/* As network.c, for a network that is a directory (lib/wire/loopback.h). */
#include <sys/socket.h>

#include "launcher/traced/traced.h"
#include "lib/base/file.h"
#include "lib/wire/loopback.h"

static int new_socket(void)
{
    return must(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), "cannot open a socket");
}

static int listen_on_port(int network, uint16_t port)
{
    int listener = new_socket();
    errno = -loopback_bind(network, listener, loopback_address_of(AF_INET, port));
    must(-errno, "cannot make a socket in box_dir for port %u", port);
    must(listen(listener, SOMAXCONN), "cannot listen on port %u", port);
    return listener;
}

void ports_make_network(struct message_reader *ports)
{
    int fds[1 + NETWORK_LISTENERS_MAX] = { stage_make_network() };
    size_t count = 1;
    while (ports->rest.len > 0 && count < ARRAY_LEN(fds))
        fds[count++] = listen_on_port(fds[0], (uint16_t)message_get_number(ports));
    must(message_send(control_socket, WIRE_READY, NULL, fds, count),
         "cannot hand the network over");
    _exit(0);
}

void ports_connect(struct message_reader *order)
{
    uint16_t port = (uint16_t)message_get_number(order);
    struct message network = { 0 };
    if (message_receive(control_socket, 0, &network) < 0 || network.fd_count != 1)
        _exit(1);
    int fd = new_socket();
    if (loopback_connect(network.fds[0], fd, AF_INET, port) < 0)
        must(loopback_connect(network.fds[0], fd, AF_INET6, port), "cannot connect");
    _exit(message_send(control_socket, WIRE_READY, NULL, &fd, 1) < 0);
}
