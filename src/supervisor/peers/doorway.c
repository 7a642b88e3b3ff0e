#include "supervisor/peers/doorway.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/url/url.h"
#include "lib/wire/loopback.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/peers/listening.h"

enum {
    /* A connect() that must not block is held this long for the real server's answer. Then it
     * succeeds, and a failure resets the connection. */
    PATIENCE_MS = 100,
    /* The kernel has nearly always finished a handshake on loopback when connect() returns. */
    REFUSAL_WAIT_MS = 10,
    ACCEPT_WAIT_MS = 5000,
};

struct doorway {
    struct egress *egress;
    int listener_id;
    pthread_mutex_t lock; /* for accepting */
    int listener;
    in_port_t port; /* in network order */
    /* Where each connection was meant to go, by its own port. Only used pages take memory. */
    union loopback_address *destinations;
};

static in_port_t port_of(int socket, bool is_peers)
{
    struct sockaddr_un name = { 0 };
    (is_peers ? getpeername : getsockname)(socket, (struct sockaddr *)&name,
                                           &(socklen_t){ sizeof(name) });
    union loopback_address address;
    if (name.sun_family != AF_UNIX || !loopback_parse_name(&name, &address))
        memcpy(&address, &name, sizeof(address));
    return address.any.sa_family == AF_INET || address.any.sa_family == AF_INET6
               ? address.v6.sin6_port
               : 0;
}

struct doorway *doorway_new(struct egress *egress, int listener, int listener_id)
{
    struct doorway *doorway = NEW(struct doorway);
    *doorway = (struct doorway){ egress,
                                 listener_id,
                                 PTHREAD_MUTEX_INITIALIZER,
                                 listener,
                                 port_of(listener, false),
                                 memory_zeroed(UINT16_MAX + 1, sizeof(*doorway->destinations)) };
    return doorway;
}

void doorway_free(struct doorway *doorway)
{
    if (!doorway)
        return;
    fd_close(&doorway->listener);
    free(doorway->destinations);
    free(doorway);
}

socklen_t doorway_find_destination(struct doorway *doorway, int socket, union loopback_address *ret)
{
    if (!doorway || port_of(socket, true) != doorway->port)
        return 0;
    pthread_mutex_lock(&doorway->lock);
    union loopback_address meant = doorway->destinations[ntohs(port_of(socket, false))];
    pthread_mutex_unlock(&doorway->lock);
    if (meant.any.sa_family == AF_UNSPEC)
        return 0;
    *ret = meant;
    return meant.any.sa_family == AF_INET ? sizeof(meant.v4) : sizeof(meant.v6);
}

/* Under the lock, once the socket has its port. */
static void note_destination(const struct departure *departure)
{
    memcpy(&departure->doorway->destinations[ntohs(port_of(departure->socket, false))],
           departure->address, MIN(departure->address_len, sizeof(union loopback_address)));
}

void departure_done(struct departure *departure)
{
    fd_close(&departure->channel);
}

static struct sockaddr_in6 mapped(struct in_addr address, in_port_t port)
{
    return (struct sockaddr_in6){
        .sin6_family = AF_INET6,
        .sin6_port = port,
        .sin6_addr.s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr },
    };
}

/* An IPv4 address is mapped, and the unspecified one is loopback, as the kernel has it. */
static struct sockaddr_in6 destination_of(const struct departure *departure)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)departure->address;
    struct sockaddr_in6 to = v4->sin_family == AF_INET
                                 ? mapped(v4->sin_addr, v4->sin_port)
                                 : *(const struct sockaddr_in6 *)departure->address;
    if (IN6_IS_ADDR_UNSPECIFIED(&to.sin6_addr))
        to.sin6_addr = in6addr_loopback;
    if (IN6_IS_ADDR_V4MAPPED(&to.sin6_addr) && to.sin6_addr.s6_addr32[3] == htonl(INADDR_ANY))
        to.sin6_addr.s6_addr32[3] = htonl(INADDR_LOOPBACK);
    return to;
}

static enum loopback_family localhost_family(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        return address->s6_addr32[3] == htonl(INADDR_LOOPBACK) ? LOOPBACK_V4 : 0;
    return IN6_IS_ADDR_LOOPBACK(address) ? LOOPBACK_V6 : 0;
}

static bool is_in_box(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address)
               ? address->s6_addr[12] == IN_LOOPBACKNET
               : IN6_IS_ADDR_LOOPBACK(address) || IN6_IS_ADDR_LINKLOCAL(address);
}

bool departure_is_new_tcp(const struct departure *departure)
{
    struct tcp_info info;
    int family = AF_UNSPEC;
    getsockopt(departure->socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) });
    return departure->address->sa_family == family &&
           getsockopt(departure->socket, IPPROTO_TCP, TCP_INFO, &info,
                      &(socklen_t){ sizeof(info) }) == 0 &&
           info.tcpi_state == TCP_CLOSE &&
           departure->address_len >=
               (family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6)) &&
           destination_of(departure).sin6_port != 0;
}

/* Every other listener was set up by this process. The gateway gets what it needs for a reset
 * (gateway/proxy/holdback.h). An epoll does not keep the socket open. */
static int connect_in_disguise(const struct departure *departure, sa_family_t family,
                               in_port_t port)
{
    int socket = departure->socket;
    struct ucred peer = { 0 };
    AUTO_CLOSE int room = or_errno(epoll_create1(EPOLL_CLOEXEC));
    int r = room < 0 ? room : loopback_connect(departure->network, socket, family, ntohs(port));
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
    if (r < 0 || peer.pid == getpid())
        return r;
    r = or_errno(epoll_ctl(room, EPOLL_CTL_ADD, socket, &(struct epoll_event){ EPOLLOUT, {} }));
    if (r == 0)
        r = message_send(socket, 0, NULL, &room, 1) ?: or_errno(send(socket, "", 1, MSG_NOSIGNAL));
    /* A gateway that has no room has answered and closed by now. */
    return r > 0 || r == -EPIPE || r == -ECONNRESET ? 0 : r;
}

static int connect_as_asked(const struct departure *departure)
{
    struct sockaddr_in6 to = destination_of(departure);
    if (departure->is_disguised)
        return connect_in_disguise(
            departure, IN6_IS_ADDR_V4MAPPED(&to.sin6_addr) ? AF_INET : AF_INET6, to.sin6_port);
    return or_errno(connect(departure->socket, departure->address, departure->address_len));
}

/* A second connect() collects a refusal, and leaves the socket fit for another address. */
static int connect_in_box(const struct departure *departure)
{
    int r = connect_as_asked(departure);
    struct pollfd done = { .fd = departure->socket, .events = POLLOUT };
    if (r == -EINPROGRESS && poll(&done, 1, REFUSAL_WAIT_MS) > 0 && (done.revents & POLLERR))
        return connect_as_asked(departure);
    return r;
}

/* A client tries both addresses of localhost, and must find the box's own server at either. Asking
 * the host's kernel, and not its server, keeps a program that polls from making any record. */
static bool belongs_to_host(const struct departure *departure, const struct sockaddr_in6 *to)
{
    return (listening_families(getpid(), ntohs(to->sin6_port)) &
            localhost_family(&to->sin6_addr)) &&
           !(departure->is_disguised
                 ? loopback_is_taken(departure->network, ntohs(to->sin6_port))
                 : listening_families(departure->process, ntohs(to->sin6_port)));
}

static struct authority authority_of(const struct departure *departure)
{
    struct sockaddr_in6 to = destination_of(departure);
    struct authority authority = { .port = ntohs(to.sin6_port) };
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&to.sin6_addr);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, &to.sin6_addr.s6_addr32[is_v4 ? 3 : 0], authority.host,
              sizeof(authority.host));
    return authority;
}

/* These programs take connect()'s result for the answer, and have no HTTP of their own. */
static bool is_probe(pid_t process)
{
    AUTO_FREE char *link = string_format("/proc/%d/exe", process);
    char path[PATH_MAX];
    const char *name = link_read(AT_FDCWD, link, path) < 0 ? "" : path_last_name(path);
    /* As in nc.openbsd and socat1. */
    struct slice stem = slice_of(name, strcspn(name, ".0123456789"));
    return slice_is_one_of(stem, "nc ncat netcat nmap socat telnet bash zsh");
}

static int ask_gateway(struct departure *departure)
{
    AUTO_CLOSE int theirs = -1;
    int r = socket_pair(&departure->channel, &theirs);
    if (r < 0)
        return r;
    struct authority authority = authority_of(departure);
    AUTO_FREE char *text = authority_format(&authority, 0);
    AUTO_BUFFER struct buffer body = buffer_with_limit(KIB);
    message_put_string(&body, text);
    message_put_number(&body, departure->is_for_host);
    bool probes = is_probe(departure->process);
    message_put_number(&body, probes);
    message_put_string(&body, departure->command ? departure->command->token : "");
    /* The host's loopback answers at once, and a denial there must look like a closed port. */
    if (!departure->is_for_host && !probes && (fcntl(departure->socket, F_GETFL) & O_NONBLOCK))
        departure->patience_ends_ms = clock_monotonic_ms() + PATIENCE_MS;
    r = message_send(departure->channel, 0, &body, NULL, 0);
    const struct doorway *doorway = departure->doorway;
    return r < 0 ? r : egress_add_arrival(doorway->egress, doorway->listener_id, theirs);
}

static int await_gateway(const struct departure *departure)
{
    int64_t left_ms = departure->patience_ends_ms - clock_monotonic_ms();
    int r = or_errno(poll(&(struct pollfd){ .fd = departure->channel, .events = POLLIN }, 1,
                          departure->patience_ends_ms ? (int)MAX(left_ms, 0) : -1));
    if (r <= 0)
        return r;
    AUTO_MESSAGE struct message answer = { 0 };
    if (message_receive(departure->channel, 0, &answer) == 0)
        return answer.type == EINTR || answer.type > EHWPOISON ? -EIO : -(int)answer.type;
    struct authority authority = authority_of(departure);
    egress_note_turned_away(departure->doorway->egress, departure->command, &authority);
    return -ECONNREFUSED;
}

/* The workload can connect to the listener by itself too. Those connections are dropped. */
static int accept_from(const struct doorway *doorway, in_port_t port)
{
    for (int64_t deadline_ms = clock_monotonic_ms() + ACCEPT_WAIT_MS;
         clock_monotonic_ms() < deadline_ms;) {
        struct sockaddr_in peer = { 0 };
        AUTO_CLOSE int fd =
            or_errno(accept4(doorway->listener, (struct sockaddr *)&peer,
                             &(socklen_t){ sizeof(peer) }, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (fd >= 0 ? peer.sin_port == port : fd != -EAGAIN && fd != -ECONNABORTED)
            return take_fd(&fd);
        if (fd == -EAGAIN)
            poll(&(struct pollfd){ .fd = doorway->listener, .events = POLLIN }, 1, REFUSAL_WAIT_MS);
    }
    return -ETIMEDOUT;
}

static int connect_to_doorway(int socket, sa_family_t family, in_port_t port)
{
    struct sockaddr_in v4 = loopback_address_of(AF_INET, ntohs(port)).v4;
    if (family == AF_INET)
        return or_errno(connect(socket, (struct sockaddr *)&v4, sizeof(v4)));
    struct sockaddr_in6 v6 = mapped(v4.sin_addr, port);
    setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
    return or_errno(connect(socket, (struct sockaddr *)&v6, sizeof(v6)));
}

/* A Unix connection is there at once. Only one whose accept has failed can be ahead of it. */
static int accept_disguised(const struct doorway *doorway)
{
    int last = or_errno(accept4(doorway->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    for (int next; last >= 0 && (next = or_errno(accept4(doorway->listener, NULL, NULL,
                                                         SOCK_NONBLOCK | SOCK_CLOEXEC))) != -EAGAIN;
         last = next)
        close(last);
    return last;
}

static int pass_through_in_disguise(const struct departure *departure)
{
    struct doorway *doorway = departure->doorway;
    pthread_mutex_lock(&doorway->lock);
    int r = connect_in_disguise(departure, AF_INET, doorway->port);
    AUTO_CLOSE int other_end = r < 0 ? r : accept_disguised(doorway);
    note_destination(departure);
    pthread_mutex_unlock(&doorway->lock);
    return other_end < 0 ? other_end : message_send(departure->channel, 0, NULL, &other_end, 1);
}

static int pass_through(const struct departure *departure)
{
    struct doorway *doorway = departure->doorway;
    pthread_mutex_lock(&doorway->lock);
    int result =
        connect_to_doorway(departure->socket, departure->address->sa_family, doorway->port);
    result = result == -EINTR ? 0 : result;
    AUTO_CLOSE int other_end = result == 0 || result == -EINPROGRESS
                                   ? accept_from(doorway, port_of(departure->socket, false))
                                   : result;
    note_destination(departure);
    pthread_mutex_unlock(&doorway->lock);
    int r = other_end < 0 ? other_end : message_send(departure->channel, 0, NULL, &other_end, 1);
    return r < 0 ? r : result;
}

int departure_attempt(struct departure *departure)
{
    struct sockaddr_in6 to = destination_of(departure);
    int r = 0;
    if (departure->channel < 0 && is_in_box(&to.sin6_addr)) {
        if (to.sin6_port == departure->doorway->port)
            return -ECONNREFUSED;
        r = connect_in_box(departure);
        if (r != -ECONNREFUSED)
            return r;
        departure->is_for_host = belongs_to_host(departure, &to);
        if (!departure->is_for_host)
            return connect_as_asked(departure);
    }
    r = departure->channel < 0 ? ask_gateway(departure) : 0;
    if (r < 0)
        return r;
    if (!departure->has_answer)
        departure->answer = await_gateway(departure);
    r = departure->answer;
    departure->has_answer = r != -EINTR;
    if (r == -ECONNREFUSED && departure->is_for_host)
        return connect_as_asked(departure);
    return r < 0                     ? r
           : departure->is_disguised ? pass_through_in_disguise(departure)
                                     : pass_through(departure);
}
