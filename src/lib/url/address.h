/* IP addresses, in the one spelling that policy sees. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "lib/base/error.h"

enum {
    ADDRESSES_MAX = 32 /* further addresses of one name are ignored */
};

struct ip_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    char text[INET6_ADDRSTRLEN];
    char wrapper[INET6_ADDRSTRLEN]; /* an IPv6 address whose `text` is the IPv4 one inside it */
};

struct ip_addresses {
    struct ip_address items[ADDRESSES_MAX];
    size_t count;
};

/* Asks the system's resolver, once. */
int address_resolve(const char *host, uint16_t port, struct ip_addresses *ret, struct error *err)
    MUST_CHECK;
/* Whether `host` spells an address in any way that the resolver reads, such as 0x7f.1. No I/O. */
bool address_parse(const char *host, struct ip_address *ret);
