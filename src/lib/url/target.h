/* The canonical forms of hosts and paths: what policy judges and what the server receives. No I/O.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/url/host.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

struct authority {
    char host[HOST_MAX + 1]; /* an IPv6 address has no brackets */
    uint16_t port;
};

/* Parses host[:port]. A `default_port` of zero makes the port mandatory. */
bool authority_parse(struct slice text, uint16_t default_port, struct authority *ret) MUST_CHECK;
bool authority_equal(const struct authority *a, const struct authority *b);
/* As on the wire, without the port if it is the default one. The caller frees the result. */
char *authority_format(const struct authority *authority, uint16_t default_port) MUST_CHECK;

struct target {
    struct buffer path;
    struct buffer query; /* as the client spelled it */
    bool has_query;
};

void request_target_done(struct target *target);
#define AUTO_TARGET AUTO(request_target_done)

/* Parses path[?query][#fragment] into the zeroed `target`. Fails on a % that starts no escape. */
bool target_parse(struct slice text, struct target *target) MUST_CHECK;
/* Splits an http:// URL into its authority and the rest. */
bool target_split_url(struct slice url, struct slice *ret_authority, struct slice *ret_rest)
    MUST_CHECK;

/* Appends an absolute or empty `path` without its dot segments (RFC 3986, section 5.2.4). */
void target_remove_dots(struct buffer *out, struct slice path, bool merges_slashes);
