#include "lib/url/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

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
    bool is_ipv4 =
        found->ai_family == AF_INET6 && (IN6_IS_ADDR_V4MAPPED(&v6) || IN6_IS_ADDR_V4COMPAT(&v6));
    if (is_ipv4 || (found->ai_family == AF_INET6 && is_translated(&v6)))
        inet_ntop(AF_INET6, &v6, address.wrapper, sizeof(address.wrapper));
    if (is_ipv4)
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
