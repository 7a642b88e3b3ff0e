#include "gateway/network/ingress.h"

#include <pthread.h>

#include "gateway/network/pump.h"
#include "gateway/proxy/ask.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ip_address *listeners;
static size_t listener_count;

void ingress_note_listener(int socket)
{
    struct ip_address address = { 0 };
    getsockname(socket, &address.any, &(socklen_t){ sizeof(address.v6) });
    AUTO_LOCK(&lock);
    *ARRAY_APPEND(listeners, listener_count) = address;
}

/* Only an address of this machine can be bound. */
static bool is_local(struct ip_address address)
{
    AUTO_CLOSE int probe = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    address.v4.sin_port = 0;
    return bind(probe, &address.any, sizeof(address.v6)) == 0 || errno != EADDRNOTAVAIL;
}

/* The port is at the same place in both families, and an IPv6 listener takes only IPv6. */
static bool takes(const struct ip_address *listener, const struct ip_address *address)
{
    if (listener->any.sa_family != address->any.sa_family ||
        listener->v4.sin_port != address->v4.sin_port)
        return false;
    if (listener->any.sa_family == AF_INET)
        return listener->v4.sin_addr.s_addr == htonl(INADDR_ANY)
                   ? is_local(*address)
                   : listener->v4.sin_addr.s_addr == address->v4.sin_addr.s_addr;
    return IN6_IS_ADDR_UNSPECIFIED(&listener->v6.sin6_addr)
               ? is_local(*address)
               : IN6_ARE_ADDR_EQUAL(&listener->v6.sin6_addr, &address->v6.sin6_addr);
}

bool ingress_listens_at(const struct ip_address *address)
{
    bool listens = false;
    AUTO_LOCK(&lock);
    for (size_t i = 0; i < listener_count && !listens; i++)
        listens = takes(&listeners[i], address);
    return listens;
}

void ingress_serve(struct stream *client, int64_t listener_id)
{
    int fd = ask_file(ASK_INGRESS_SOCKET, MESSAGE_NUMBERS(listener_id));
    if (fd < 0) {
        stream_break_off(client);
        return;
    }
    AUTO_STREAM struct stream server = stream_of(fd);
    pump_run(&(struct pump){
        .client = client, .server = &server, .idle_timeout_ms = TCP_IDLE_TIMEOUT_MS });
}
