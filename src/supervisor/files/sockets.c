/* Unix sockets have paths too, and a TCP connection may have to be led to the gateway. */
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/calls.h"
#include "supervisor/files/denials.h"
#include "supervisor/files/entries.h"
#include "supervisor/files/mounts.h"
#include "supervisor/files/names.h"
#include "supervisor/files/socket_file.h"
#include "supervisor/files/workers.h"
#include "supervisor/peers/doorway.h"

static int read_address(const struct caller *caller, uint64_t from, int len,
                        struct socket_name *address)
{
    if (len < 0 || (size_t)len > sizeof(address->storage))
        return -EINVAL;
    *address = (struct socket_name){ .len = (socklen_t)len };
    int r = caller_read(caller, from, &address->storage, address->len);
    if (r == 0 && address->any.sa_family == AF_UNIX && address->len > sizeof(address->local))
        return -EINVAL;
    return r;
}

static bool is_named(const struct socket_name *address)
{
    return address->any.sa_family == AF_UNIX && address->len > PATH_OFFSET &&
           address->local.sun_path[0] != '\0';
}

static int find_named(struct caller *caller, const struct socket_name *address, bool is_entry,
                      struct target *target)
{
    /* The path need not end in a NUL, and target->typed is all NULs. */
    memcpy(target->typed, address->local.sun_path, address->len - PATH_OFFSET);
    struct path_argument path = { .dir = AT_FDCWD, .is_entry = is_entry };
    return target_find_typed(caller, path, target);
}

/* Where it continues, a race can at most make a socket where the floor allows one. */
static int make_socket_file(struct operation *operation)
{
    if (!mounts_need_host(operation->target->region))
        return operation_continue(operation);

    AUTO_CLOSE int fd = caller_descriptor(operation->caller, *(const int *)operation->arguments);
    return fd < 0 ? fd : socket_file_make(fd, operation->target);
}

int call_bind(struct caller *caller, int socket, uint64_t address, int len)
{
    struct socket_name name;
    int r = read_address(caller, address, len, &name);
    const struct mediator_backend *backend = &caller->mediator->backend;
    if (r < 0)
        return r;
    if (!is_named(&name))
        return backend->bind ? backend->bind(caller, socket, &name.any, name.len)
                             : caller_continue(caller);

    if (backend->bind_file)
        names_hold_alone(caller); /* see socket_file_note_made() */
    AUTO_TARGET struct target target = TARGET_INIT;
    r = find_named(caller, &name, true, &target);
    if (r == 0)
        r = entry_make(caller, &target, FS_WRITE_CONTENT, backend->bind_file ?: make_socket_file,
                       &socket);
    return r == -EEXIST ? -EADDRINUSE : r;
}

struct connect_call {
    int socket;
    struct socket_name address;
    struct departure *departure; /* if it may lead to the gateway */
    int64_t deadline_ms; /* the socket's own timeout, which each new attempt would restart */
};

static int attempt_connection(void *context)
{
    const struct connect_call *connection = context;
    const struct socket_name *address = &connection->address;
    int r = connection->departure
                ? departure_attempt(connection->departure)
                : or_errno(connect(connection->socket, &address->any, address->len));
    if (r == -EINTR && connection->deadline_ms && clock_monotonic_ms() >= connection->deadline_ms)
        return address->any.sa_family == AF_UNIX                              ? -EAGAIN
               : connection->departure && connection->departure->channel >= 0 ? -ETIMEDOUT
                                                                              : -EINPROGRESS;
    return r;
}

static int64_t send_deadline_ms(int socket)
{
    struct timeval timeout = { 0 };
    getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){ sizeof(timeout) });
    if ((timeout.tv_sec == 0 && timeout.tv_usec == 0) || timeout.tv_sec > INT_MAX)
        return 0;
    return clock_monotonic_ms() + timeout.tv_sec * 1000 + timeout.tv_usec / 1000;
}

static int connect_to_target(struct operation *operation)
{
    struct connect_call connection = *(const struct connect_call *)operation->arguments;
    connection.address = (struct socket_name){ .local = socket_file_address(operation->target->fd),
                                               .len = sizeof(struct sockaddr_un) };
    return workers_wait_for(operation->caller, attempt_connection, &connection);
}

static bool performs_every_connect(const struct mediator *mediator)
{
    return mediator->view->mediates_connect || mediator->backend.performs_all;
}

static int refuse_socket_of_host(struct caller *caller, const struct target *peer)
{
    /* Servers find out in this way whether they may remove what an earlier run has left. */
    if (socket_file_is_abandoned(peer))
        return -ECONNREFUSED;
    AUTO_FREE char *text = string_format("%s is not a socket that Box knows to be the box's own, "
                                         "so it needs an entry in `sockets`",
                                         peer->typed);
    denials_note(caller, peer->path, text);
    return -EACCES;
}

static int connect_to_named(struct caller *caller, const struct connect_call *connection)
{
    AUTO_TARGET struct target peer = TARGET_INIT;
    int r = find_named(caller, &connection->address, false, &peer);
    unsigned access =
        r == 0 && peer.region && !target_is_in(&peer, REGION_DENIED) ? peer.region->access : 0;
    if ((access & (ACCESS_WRITE | ACCESS_CONNECT)) == ACCESS_WRITE && target_is(&peer, S_IFSOCK)) {
        if (!socket_file_is_own(&peer))
            return refuse_socket_of_host(caller, &peer);
    } else if (!performs_every_connect(caller->mediator)) {
        return caller_continue(caller);
    } else if (r < 0 || peer.fd < 0 || !(access & ACCESS_CONNECT)) {
        return r < 0 ? r : peer.fd < 0 ? peer.fd : -EACCES;
    }
    return operation_run(
        &(struct operation){ .caller = caller,
                             .target = &peer,
                             .effects = { { &peer, FS_WRITE_CONTENT, CHECK_POLICY } },
                             .act = connect_to_target,
                             .arguments = connection });
}

/* Where Landlock does not guard Unix sockets, every connect is performed here: the caller could
 * swap both socket and address. */
int call_connect(struct caller *caller, int socket, uint64_t address, int len)
{
    AUTO_CLOSE int fd = caller_descriptor(caller, socket);
    struct connect_call connection = { .socket = fd };
    struct socket_name *name = &connection.address;
    int r = fd < 0 ? fd : read_address(caller, address, len, name);
    const struct mediator_backend *backend = &caller->mediator->backend;
    if (r == 0 && backend->connect && !caller->mediator->shares_host_network && !is_named(name))
        return backend->connect(caller, fd, &name->any, name->len);
    AUTO(departure_done)
    struct departure departure = { .doorway = caller->mediator->doorway,
                                   .command = caller->mediator->command,
                                   .process = caller_thread(caller),
                                   .socket = fd,
                                   .address = &name->any,
                                   .address_len = name->len,
                                   .channel = -1 };
    if (r == 0 && departure.doorway && departure_is_new_tcp(&departure))
        connection.departure = &departure;
    else if (!performs_every_connect(caller->mediator) &&
             !(r == 0 && is_named(name) && mediates_paths(caller->mediator)))
        return caller_continue(caller);
    if (r < 0)
        return r;

    connection.deadline_ms = send_deadline_ms(fd);
    if (is_named(name))
        return connect_to_named(caller, &connection);
    if (name->any.sa_family == AF_UNIX && caller->mediator->shares_host_network)
        return -EPERM;
    /* As the owner of the sandbox's namespaces we would be allowed more than the kernel. */
    if (name->any.sa_family == AF_NETLINK && (name->netlink.nl_pid || name->netlink.nl_groups))
        return -EPERM;
    return workers_wait_for(caller, attempt_connection, &connection);
}

int socket_give_bytes(const struct caller *caller, const void *bytes, socklen_t len, bool tells_all,
                      uint64_t address, uint64_t len_address)
{
    int room = 0, r = caller_read(caller, len_address, &room, sizeof(room));
    if (r < 0 || room < 0)
        return r < 0 ? r : -EINVAL;
    socklen_t stored = len < (socklen_t)room ? len : (socklen_t)room;
    r = caller_write(caller, address, bytes, stored);
    return r < 0 ? r : caller_write(caller, len_address, tells_all ? &len : &stored, sizeof(len));
}

int call_getpeername(struct caller *caller, int socket, uint64_t address, uint64_t len)
{
    AUTO_CLOSE int fd = caller_descriptor(caller, socket);
    union loopback_address meant;
    socklen_t meant_len = doorway_find_destination(caller->mediator->doorway, fd, &meant);
    return meant_len > 0 ? socket_give_bytes(caller, &meant, meant_len, true, address, len)
                         : caller_continue(caller);
}
