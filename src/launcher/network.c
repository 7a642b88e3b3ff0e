/* Sets up a new network and hands it to the supervisor, or connects to a port in one. */
#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/ipv6.h>
#include <linux/sockios.h>

#include "launcher/backend.h"
#include "lib/wire/loopback.h"

enum {
    CONNECT_TIMEOUT_S = 5
};

int network_listen(int network, uint16_t port)
{
    (void)network; /* this process is in it */
    union loopback_address address = loopback_address_of(AF_INET, port);
    int type = port == NAME_SERVER_PORT ? SOCK_DGRAM : SOCK_STREAM;
    int listener = must(socket(AF_INET, type | SOCK_NONBLOCK, 0), "cannot open a socket");
    must(bind(listener, &address.any, sizeof(address)), "cannot bind port %u", port);
    if (type == SOCK_STREAM)
        must(listen(listener, SOMAXCONN), "cannot listen on port %u", port);
    return listener;
}

/* With AI_ADDRCONFIG, getaddrinfo() gives no address of a family unless the machine has one of it
 * beside 127.0.0.1 and ::1. A kernel may lack IPv6. */
static void add_second_addresses(int probe)
{
    struct ifreq v4 = { .ifr_name = "lo:1" };
    struct sockaddr_in second = { .sin_family = AF_INET,
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK + 1) };
    memcpy(&v4.ifr_addr, &second, sizeof(second));
    must(ioctl(probe, SIOCSIFADDR, &v4), "cannot add an address to loopback");
    struct in6_ifreq v6 = { .ifr6_addr.s6_addr = { 0xfe, 0x80, [15] = 1 },
                            .ifr6_prefixlen = 128,
                            .ifr6_ifindex = (int)if_nametoindex("lo") };
    ioctl(socket(AF_INET6, SOCK_DGRAM, 0), SIOCSIFADDR, &v6);
}

int network_make(void)
{
    int probe = must(socket(AF_INET, SOCK_DGRAM, 0), "cannot open a socket");
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
    must(ioctl(probe, SIOCSIFFLAGS, &loopback), "cannot bring up loopback");
    add_second_addresses(probe);
    return must(ioctl(probe, SIOCGSKNS), "cannot open the network namespace");
}

int network_connect(int network, sa_family_t family, uint16_t port)
{
    must(setns(network, CLONE_NEWNET), "cannot enter the network");
    union loopback_address address = loopback_address_of(family, port);
    int fd = socket(family, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = CONNECT_TIMEOUT_S },
               sizeof(struct timeval));
    return connect(fd, &address.any, sizeof(address)) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0
               ? -1
               : fd;
}

void network_main(struct message_reader *ports)
{
    int fds[1 + NETWORK_LISTENERS_MAX] = { backend->make_network() };
    size_t count = 1;
    while (ports->rest.len > 0 && count < ARRAY_LEN(fds))
        fds[count++] = backend->listen(fds[0], (uint16_t)message_get_number(ports));
    must(message_send(control_socket, WIRE_READY, NULL, fds, count),
         "cannot hand the network over");
    _exit(0);
}

/* A server that listens on "localhost" may have taken either address. */
void network_connect_main(struct message_reader *order)
{
    uint16_t port = (uint16_t)message_get_number(order);
    struct message network = { 0 };
    if (message_receive(control_socket, 0, &network) < 0 || network.fd_count != 1)
        _exit(1);
    int fd = backend->connect(network.fds[0], AF_INET, port);
    if (fd < 0)
        fd = must(backend->connect(network.fds[0], AF_INET6, port), "cannot connect");
    _exit(message_send(control_socket, WIRE_READY, NULL, &fd, 1) < 0);
}
