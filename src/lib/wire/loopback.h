/* A loopback network made of Unix sockets, for sandboxes that have no network namespace.
 *
 * The network is a directory that no view shows, with an entry for each port in use. A socket keeps
 * the name that it was first bound to, so that name spells its IP address and nothing else needs to
 * remember it. Functions return a negative errno on failure. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

#include "lib/base/buffer.h"

/* The port is at the same place in both. */
union loopback_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* 127.0.0.1 or ::1. */
union loopback_address loopback_address_of(sa_family_t family, uint16_t port);
bool loopback_is_wildcard(const union loopback_address *address);

/* Binds to `entry`, in place of a socket that has been closed. `name` is what it will be called. */
int loopback_bind_entry(int network, int socket, const char *name, const char *entry) MUST_CHECK;
int loopback_connect_entry(int network, int socket, const char *entry) MUST_CHECK;

/* A port of 0 takes a free one. */
int loopback_bind(int network, int socket, union loopback_address address) MUST_CHECK;
/* Gives an unbound socket an address to connect from, at which it cannot be reached. */
void loopback_name_client(int socket, sa_family_t family);
int loopback_connect(int network, int socket, sa_family_t family, uint16_t port) MUST_CHECK;
bool loopback_is_taken(int network, uint16_t port);

/* Appends the network's listeners in the form of /proc/net/tcp, or of tcp6. */
int loopback_list(int network, sa_family_t family, struct buffer *table) MUST_CHECK;

bool loopback_is_disguise(int socket);
/* The address that a socket's name spells, if it does. */
bool loopback_parse_name(const struct sockaddr_un *name, union loopback_address *ret);
