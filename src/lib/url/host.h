/* The one spelling of a host, shared by the patterns in box.toml and the requests that they match.
 * Each function returns what is wrong, as the end of a sentence, or NULL. */
#pragma once

#include "lib/base/slice.h"

enum {
    HOST_MAX = 253
};

/* Lowercase, without trailing dots. */
const char *host_parse_name(struct slice name, char ret[static HOST_MAX + 1]);
/* Takes what is between the brackets. A mapped IPv4 address becomes that address. */
const char *host_parse_ipv6(struct slice literal, char ret[static HOST_MAX + 1]);
