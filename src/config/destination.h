/* Destination patterns, such as `host:port/prefix` and `*.domain`. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

enum path_match {
    PATH_MATCH_ANY,
    PATH_MATCH_PREFIX, /* by whole segments */
    PATH_MATCH_SUFFIX,
};

struct destination {
    char *spelling;
    char *host;      /* lowercase, with no brackets, trailing dot or leading `*.` */
    bool subdomains; /* every name below `host`, and not `host` itself */
    uint16_t port;   /* 0: both 443 and 80 */
    enum path_match path_match;
    char *path; /* canonical; "" with PATH_MATCH_ANY */
};

int destination_parse(const char *pattern, struct destination *ret, struct error *err) MUST_CHECK;
void destination_done(struct destination *destination);

/* `host` and `path` are in the gateway's canonical form. */
bool destination_matches_host(const struct destination *destination, const char *host);
bool destination_matches_authority(const struct destination *destination, const char *host,
                                   uint16_t port);
bool destination_matches(const struct destination *destination, const char *host, uint16_t port,
                         const char *path);

/* Whether some host, or some request, matches both. */
bool destinations_share_host(const struct destination *a, const struct destination *b);
bool destinations_overlap(const struct destination *a, const struct destination *b);
