/* Sets up a new network namespace and hands it to the supervisor. */
#include <net/if.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "launcher/launcher.h"

static int listen_on_loopback(uint16_t port)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_port = htons(port),
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int listener = must(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "cannot open a socket");
    must(bind(listener, (struct sockaddr *)&address, sizeof(address)), "cannot bind port %u", port);
    must(listen(listener, SOMAXCONN), "cannot listen on port %u", port);
    return listener;
}

void network_main(struct message_reader *ports)
{
    int probe = must(socket(AF_INET, SOCK_DGRAM, 0), "cannot open a socket");
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
    must(ioctl(probe, SIOCSIFFLAGS, &loopback), "cannot bring up loopback");

    int fds[1 + NETWORK_LISTENERS_MAX];
    size_t count = 0;
    fds[count++] = must(ioctl(probe, SIOCGSKNS), "cannot open the network namespace");
    while (ports->rest.len > 0 && count < ARRAY_LEN(fds))
        fds[count++] = listen_on_loopback((uint16_t)message_get_number(ports));
    must(message_send(control_socket, WIRE_READY, NULL, fds, count),
         "cannot hand the network over");
    _exit(0);
}
