#include "lib/url/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "gateway/proxy/stream.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

enum {
    KEEPALIVE_AFTER_S = 60
};

static struct in_addr embedded_ipv4(const struct in6_addr *address)
{
    return (struct in_addr){ address->s6_addr32[3] };
}

/* RFC 6052: a translator passes these on to the IPv4 address in the last four bytes. */
static bool is_translated(const struct in6_addr *address)
{
    static const uint8_t prefix[12] = { 0x00, 0x64, 0xff, 0x9b };
    return memcmp(address->s6_addr, prefix, sizeof(prefix)) == 0;
}

static struct ip_address address_of(const struct addrinfo *found, uint16_t port)
{
    struct ip_address address = { 0 };
    memcpy(&address.v6, found->ai_addr, found->ai_addrlen);
    struct in6_addr v6 = address.v6.sin6_addr;
    if (found->ai_family == AF_INET6 && (IN6_IS_ADDR_V4MAPPED(&v6) || IN6_IS_ADDR_V4COMPAT(&v6)))
        address.v4 = (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = embedded_ipv4(&v6) };

    /* Linux connects the unspecified address to loopback, so that is what policy must see. */
    if (address.any.sa_family == AF_INET) {
        address.v4.sin_port = htons(port);
        if (address.v4.sin_addr.s_addr == htonl(INADDR_ANY))
            address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        inet_ntop(AF_INET, &address.v4.sin_addr, address.text, sizeof(address.text));
        return address;
    }
    address.v6.sin6_port = htons(port);
    if (IN6_IS_ADDR_UNSPECIFIED(&v6))
        address.v6.sin6_addr = in6addr_loopback;
    struct in_addr v4 = embedded_ipv4(&v6);
    if (is_translated(&v6))
        inet_ntop(AF_INET, &v4, address.text, sizeof(address.text));
    else
        inet_ntop(AF_INET6, &address.v6.sin6_addr, address.text, sizeof(address.text));
    return address;
}

static int look_up(const char *host, uint16_t port, int flags, struct ip_addresses *ret)
{
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = flags }, *list = NULL;
    int code = getaddrinfo(host, NULL, &hints, &list);
    ret->count = 0;
    if (code != 0)
        return code;
    for (struct addrinfo *found = list; found && ret->count < ADDRESSES_MAX; found = found->ai_next)
        if (found->ai_family == AF_INET || found->ai_family == AF_INET6)
            ret->items[ret->count++] = address_of(found, port);
    freeaddrinfo(list);
    return ret->count > 0 ? 0 : EAI_NODATA;
}

int address_resolve(const char *host, uint16_t port, struct ip_addresses *ret, struct error *err)
{
    int code = look_up(host, port, 0, ret);
    if (code != 0)
        return error_set(err, -ENXIO, "DNS lookup of %s failed: %s", host, gai_strerror(code));
    return 0;
}

bool address_parse(const char *host, struct ip_address *ret)
{
    struct ip_addresses found;
    if (look_up(host, 0, AI_NUMERICHOST, &found) != 0)
        return false;
    *ret = found.items[0];
    return true;
}

int address_dial(const struct ip_address *address, int64_t deadline_ms)
{
    sa_family_t family = address->any.sa_family;
    AUTO_CLOSE int fd = or_errno(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;
    int r = or_errno(
        connect(fd, &address->any, family == AF_INET ? sizeof(address->v4) : sizeof(address->v6)));
    if (r == -EINPROGRESS)
        r = stream_wait(fd, POLLOUT, deadline_ms);
    int failure = 0;
    if (r == 0)
        r = or_errno(getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(int) }));
    if (r < 0 || failure != 0)
        return r < 0 ? r : -failure;

    /* A reply may take any time, so only this notices a server that has vanished. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_AFTER_S }, sizeof(int));
    return take_fd(&fd);
}

int address_dial_host(const char *host, uint16_t port, int64_t deadline_ms, struct error *err)
{
    struct ip_addresses found;
    int r = address_resolve(host, port, &found, err);
    if (r < 0)
        return r;
    for (size_t i = 0; i < found.count; i++) {
        /* An address that never answers must leave time for the next. */
        int64_t now_ms = clock_monotonic_ms();
        int64_t share_ms = (deadline_ms - now_ms) / (i + 1 < found.count ? 2 : 1);
        r = address_dial(&found.items[i], now_ms + share_ms);
        if (r >= 0)
            return r;
    }
    return error_system(err, r, "connection to %s:%u failed", host, port);
}
