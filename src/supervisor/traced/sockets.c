/* No IP socket exists in a network of the box's. A TCP socket is a Unix socket in disguise
 * (lib/wire/loopback.h), and the host's abstract names are out of reach: every bind, listen and
 * connect is performed here, on an address that was read once. */
#include <netinet/tcp.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "lib/wire/loopback.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/socket_file.h"
#include "supervisor/files/workers.h"
#include "supervisor/peers/doorway.h"
#include "supervisor/traced/traced.h"

enum {
    /* Until it has a name, a socket's mode tells its disguise. Nothing else minds that mode. */
    MODE_OF_V4 = S_ISVTX | S_IRWXU | 4,
    MODE_OF_V6 = S_ISVTX | S_IRWXU | 6,
    MODE_OF_CONNECTING = S_ISVTX | S_IRWXU | 1,
    SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
    GIVEN_NAMES_MAX = 1024, /* then the oldest reads as the path that Box bound */
};

/* What the workload called its Unix sockets. Some programs hand that on to their clients. */
static struct given_name {
    ino_t inode;
    struct socket_name name, real;
} given_names[GIVEN_NAMES_MAX];
static size_t given_name_count;

static int read_name(int socket, bool of_peer, struct socket_name *ret)
{
    *ret = (struct socket_name){ .len = sizeof(ret->storage) };
    return or_errno(of_peer ? getpeername(socket, &ret->any, &ret->len)
                            : getsockname(socket, &ret->any, &ret->len));
}

static void remember_name(int socket, const char *text, size_t len)
{
    struct given_name given = { .name = { .local.sun_family = AF_UNIX,
                                          .len = (socklen_t)(PATH_OFFSET + len) } };
    struct stat status;
    if (fstat(socket, &status) < 0 || read_name(socket, false, &given.real) < 0)
        return;
    given.inode = status.st_ino;
    memcpy((char *)&given.name.storage + PATH_OFFSET, text, len);
    AUTO_LOCK(&traced_lock);
    given_names[given_name_count++ % GIVEN_NAMES_MAX] = given;
}

/* A connection has only its listener's real name, which an older one may have had too. */
static void recall_name(int socket, struct socket_name *name)
{
    struct stat status;
    if (fstat(socket, &status) < 0)
        return;
    AUTO_LOCK(&traced_lock);
    const struct given_name *found = NULL;
    for (size_t age = 1; age <= GIVEN_NAMES_MAX && age <= given_name_count; age++) {
        const struct given_name *given = &given_names[(given_name_count - age) % GIVEN_NAMES_MAX];
        if ((!found || given->inode == status.st_ino) && given->real.len == name->len &&
            memcmp(&given->real.storage, &name->storage, name->len) == 0)
            found = given;
    }
    if (found)
        *name = found->name;
}

static int network_of(const struct caller *caller)
{
    return caller->mediator->backend_state->network;
}

/* AF_INET or AF_INET6 for a socket in disguise, and otherwise 0. */
static sa_family_t disguise_of(int socket)
{
    struct socket_name name;
    union loopback_address address;
    struct stat status;
    if (read_name(socket, false, &name) < 0 || name.any.sa_family != AF_UNIX ||
        fstat(socket, &status) < 0)
        return 0;
    if (loopback_parse_name(&name.local, &address))
        return address.any.sa_family;
    mode_t mode = status.st_mode & ALLPERMS;
    return mode == MODE_OF_V4 ? AF_INET : mode == MODE_OF_V6 ? AF_INET6 : 0;
}

/* Spares an errand for the many programs that ask whether their input is a socket. */
static int borrow_socket(struct caller *caller, int number)
{
    AUTO_CLOSE int file = traced_find_file(caller, number, NULL);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISSOCK(status.st_mode))
        return file < 0 ? file : -ENOTSOCK;
    return caller_descriptor(caller, number);
}

int traced_socket(struct caller *caller, int family, int type, int protocol)
{
    if ((type & ~SOCKET_FLAGS) != SOCK_STREAM || (protocol != 0 && protocol != IPPROTO_TCP))
        return -EPROTONOSUPPORT;
    AUTO_CLOSE int fd = or_errno(socket(AF_UNIX, type | SOCK_CLOEXEC, 0));
    int r = fd < 0 ? fd : or_errno(fchmod(fd, family == AF_INET ? MODE_OF_V4 : MODE_OF_V6));
    return r < 0 ? r : open_give(caller, fd, type & SOCK_CLOEXEC);
}

int traced_bind_file(struct operation *operation)
{
    const struct target *target = operation->target;
    AUTO_CLOSE int fd = borrow_socket(operation->caller, *(const int *)operation->arguments);
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    if (snprintf(name.sun_path, sizeof(name.sun_path), "%s/%s", own_fd_path(target->parent).text,
                 target->entry_name) >= (int)sizeof(name.sun_path))
        return -ENAMETOOLONG;
    int r = fd < 0 ? fd : or_errno(bind(fd, (struct sockaddr *)&name, sizeof(name)));
    if (r < 0)
        return r;
    if (mounts_need_host(target->region))
        socket_file_note_made(fd, target);
    remember_name(fd, target->typed, strlen(target->typed) + 1);
    return traced_apply_umask(operation, target->parent, -1, ACCESSPERMS);
}

/* The entry of the network's directory for an abstract name, as a heap string. */
static char *entry_for_abstract(const struct sockaddr *address, socklen_t len)
{
    AUTO_BUFFER struct buffer entry = buffer_with_limit(NAME_MAX);
    buffer_append_byte(&entry, '@');
    for (size_t i = PATH_OFFSET; i < len; i++)
        buffer_printf(&entry, "%02x", ((const uint8_t *)address)[i]);
    return buffer_take_string(&entry);
}

static int bind_abstract(int network, int socket, const struct sockaddr *address, socklen_t len)
{
    if (network < 0 || len <= PATH_OFFSET)
        return network < 0 ? -EPERM : -EINVAL;
    AUTO_FREE char *entry = entry_for_abstract(address, len);
    int r = loopback_bind_entry(network, socket, "abstract-", entry);
    if (r == 0)
        remember_name(socket, (const char *)address + PATH_OFFSET, len - PATH_OFFSET);
    return r;
}

static int read_internet_address(sa_family_t disguise, const struct sockaddr *address,
                                 socklen_t len, union loopback_address *ret)
{
    size_t size = disguise == AF_INET ? sizeof(ret->v4) : sizeof(ret->v6);
    if (len < size || address->sa_family != disguise)
        return len < size ? -EINVAL : -EAFNOSUPPORT;
    memcpy(ret, address, size);
    return 0;
}

static bool is_own_address(const union loopback_address *address)
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(v6))
        return IN6_IS_ADDR_UNSPECIFIED(v6) || IN6_IS_ADDR_LOOPBACK(v6);
    uint32_t v4 =
        ntohl(address->any.sa_family == AF_INET ? address->v4.sin_addr.s_addr : v6->s6_addr32[3]);
    return v4 == INADDR_ANY || v4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int traced_bind(struct caller *caller, int socket, const struct sockaddr *address, socklen_t len)
{
    AUTO_CLOSE int fd = borrow_socket(caller, socket);
    if (fd < 0)
        return fd;
    int network = network_of(caller);
    sa_family_t disguise = network < 0 ? 0 : disguise_of(fd);
    if (!disguise)
        return address->sa_family == AF_UNIX ? bind_abstract(network, fd, address, len)
                                             : or_errno(bind(fd, address, len));
    union loopback_address own;
    int r = read_internet_address(disguise, address, len, &own);
    return r < 0 ? r : is_own_address(&own) ? loopback_bind(network, fd, own) : -EADDRNOTAVAIL;
}

struct abstract_peer {
    int network, socket;
    const char *entry;
};

static int connect_to_abstract(void *context)
{
    const struct abstract_peer *peer = context;
    return loopback_connect_entry(peer->network, peer->socket, peer->entry);
}

static int depart(void *context)
{
    return departure_attempt(context);
}

/* TCP never connects at once, and programs come to rely on that. */
static int start_connecting(int socket)
{
    return (fcntl(socket, F_GETFL) & O_NONBLOCK) && fchmod(socket, MODE_OF_CONNECTING) == 0
               ? -EINPROGRESS
               : 0;
}

static int finish_connecting(int socket)
{
    struct stat status;
    if (fstat(socket, &status) < 0 || (status.st_mode & ALLPERMS) != MODE_OF_CONNECTING)
        return -EISCONN;
    return or_errno(fchmod(socket, ACCESSPERMS));
}

int traced_connect(struct caller *caller, int socket, const struct sockaddr *address, socklen_t len)
{
    struct socket_name name;
    int r = read_name(socket, false, &name);
    if (r < 0)
        return r;
    sa_family_t disguise = disguise_of(socket);
    if (name.any.sa_family == AF_NETLINK) {
        const struct sockaddr_nl *peer = (const struct sockaddr_nl *)address;
        return peer->nl_pid || peer->nl_groups ? -EPERM : or_errno(connect(socket, address, len));
    }
    if (!disguise) {
        if (address->sa_family != AF_UNIX || len <= PATH_OFFSET)
            return -EINVAL;
        AUTO_FREE char *entry = entry_for_abstract(address, len);
        return workers_wait_for(caller, connect_to_abstract,
                                &(struct abstract_peer){ network_of(caller), socket, entry });
    }

    union loopback_address peer;
    r = read_internet_address(disguise, address, len, &peer);
    if (r < 0 || peer.v4.sin_port == 0)
        return r < 0 ? r : -ECONNREFUSED;
    if (read_name(socket, true, &name) == 0)
        return finish_connecting(socket);
    loopback_name_client(socket, disguise);
    AUTO(departure_done)
    struct departure departure = { .doorway = caller->mediator->doorway,
                                   .command = caller->mediator->command,
                                   .process = caller_thread(caller),
                                   .socket = socket,
                                   .address = address,
                                   .address_len = len,
                                   .is_disguised = true,
                                   .network = network_of(caller),
                                   .channel = -1 };
    r = workers_wait_for(caller, depart, &departure);
    return r < 0 ? r : start_connecting(socket);
}

/* The kernel can give a socket an abstract name by itself, at which the host could reach it. A name
 * never changes, so one that is a path was bound here. */
int traced_listen(struct caller *caller, int socket, int backlog)
{
    AUTO_CLOSE int fd = borrow_socket(caller, socket);
    struct socket_name name;
    int r = fd < 0 ? fd : read_name(fd, false, &name);
    if (r < 0)
        return r;
    sa_family_t disguise = network_of(caller) < 0 ? 0 : disguise_of(fd);
    if (name.any.sa_family == AF_UNIX && !name.local.sun_path[0])
        r = disguise ? loopback_bind(network_of(caller), fd,
                                     (union loopback_address){ .v6.sin6_family = disguise })
                     : -EINVAL;
    /* A TCP client waits where the queue is full, and a Unix one may get an error. */
    return r < 0 ? r : or_errno(listen(fd, disguise ? SOMAXCONN : backlog));
}

/* A connection's end has a real address, of the other end's kind. It is told in the family of the
 * socket that is asked. */
static void put_on_disguise(sa_family_t disguise, const struct socket_name *other_end,
                            struct socket_name *name)
{
    union loopback_address real = { .v6.sin6_family = disguise };
    loopback_parse_name(&name->local, &real);
    uint16_t port = ntohs(real.v4.sin_port);
    union loopback_address other = real;
    if (other_end && loopback_is_wildcard(&real)) {
        loopback_parse_name(&other_end->local, &other);
        real = loopback_address_of(other.any.sa_family, port);
    }
    if (disguise == AF_INET && real.any.sa_family == AF_INET6)
        real = loopback_address_of(disguise, port);
    if (disguise == AF_INET6 && real.any.sa_family == AF_INET)
        real.v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6,
            .sin6_port = htons(port),
            .sin6_addr.s6_addr32 = { 0, 0, htonl(0xffff), real.v4.sin_addr.s_addr },
        };
    name->internet = real;
    name->len = disguise == AF_INET ? sizeof(real.v4) : sizeof(real.v6);
}

static int give_name(const struct caller *caller, int socket, bool of_peer, uint64_t address,
                     uint64_t len)
{
    struct socket_name name, other;
    int r = read_name(socket, of_peer, &name);
    if (r < 0)
        return r;
    sa_family_t disguise = disguise_of(socket);
    socklen_t meant_len =
        of_peer ? doorway_find_destination(caller->mediator->doorway, socket, &name.internet) : 0;
    if (meant_len > 0)
        name.len = meant_len;
    else if (disguise)
        put_on_disguise(disguise, read_name(socket, !of_peer, &other) == 0 ? &other : NULL, &name);
    else if (name.any.sa_family == AF_UNIX)
        recall_name(socket, &name);
    return socket_give_bytes(caller, &name.storage, name.len, true, address, len);
}

int traced_tell_name(struct caller *caller, int socket, bool of_peer, uint64_t address,
                     uint64_t len)
{
    AUTO_CLOSE int fd = borrow_socket(caller, socket);
    return fd < 0 ? fd : give_name(caller, fd, of_peer, address, len);
}

struct acceptance {
    int listener, flags;
};

static int accept_next(void *context)
{
    const struct acceptance *acceptance = context;
    return or_errno(accept4(acceptance->listener, NULL, NULL, acceptance->flags | SOCK_CLOEXEC));
}

int traced_accept(struct caller *caller, int socket, uint64_t address, uint64_t len, int flags)
{
    AUTO_CLOSE int listener = borrow_socket(caller, socket);
    if (listener < 0)
        return listener;
    AUTO_CLOSE int fd =
        workers_wait_for(caller, accept_next, &(struct acceptance){ listener, flags });
    int r = fd < 0 ? fd : give_name(caller, fd, true, address, len);
    return r < 0 ? r : caller_add_fd(caller, fd, flags & SOCK_CLOEXEC, false);
}

/* Options of IP and TCP were never stored, and read as zero. */
int traced_tell_option(struct caller *caller, int socket, int level, int option, uint64_t value,
                       uint64_t len)
{
    AUTO_CLOSE int fd = borrow_socket(caller, socket);
    if (fd < 0)
        return fd;
    sa_family_t disguise = disguise_of(fd);
    if (level != SOL_SOCKET && (!disguise || (level == IPPROTO_TCP && option == TCP_INFO)))
        return -EOPNOTSUPP;
    int number = level != SOL_SOCKET ? 0 : option == SO_DOMAIN ? disguise : IPPROTO_TCP;
    if (!disguise && getsockopt(fd, level, option, &number, &(socklen_t){ sizeof(number) }) < 0)
        return or_errno(-1);
    bool is_list = level == IPPROTO_IP && option == IP_OPTIONS;
    return socket_give_bytes(caller, &number, is_list ? 0 : sizeof(number), false, value, len);
}
