/* The operator's own HTTPS_PROXY, HTTP_PROXY and NO_PROXY. No I/O. */
#pragma once

#include "lib/base/error.h"
#include "lib/url/url.h"

struct outer_proxy {
    struct authority authority;
    char *credentials; /* `user:password`, or NULL */
};

void outer_proxy_done(struct outer_proxy *proxy);
#define AUTO_OUTER_PROXY AUTO(outer_proxy_done)

/* Parses [http://][user[:password]@]host[:port][/] into the zeroed `proxy`. The error does not
 * repeat the URL, which may hold a password. */
int outer_proxy_parse(const char *url, struct outer_proxy *proxy, struct error *err) MUST_CHECK;

/* Whether a NO_PROXY list names `destination`: by `*`, by its host or a parent domain with an
 * optional port, or by a network that holds its literal address. */
bool outer_proxy_is_bypassed(const char *list, const struct authority *destination);
