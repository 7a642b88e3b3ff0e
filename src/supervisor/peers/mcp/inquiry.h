/* How `policy generate-schema` has a server's reader ask it for its tools. */
#pragma once

#include "supervisor/commands/runtime.h"

struct catalog;

struct mcp_endpoint {
    const char *host;
    unsigned port;
    const char *path;
    bool uses_tls;
};

/* The result borrows from `route`. */
int mcp_find_endpoint(const struct route *route, struct mcp_endpoint *ret, struct error *err)
    MUST_CHECK;

/* Exactly one of `process` and `route` is given. It gives up once `signals` is readable. The caller
 * owns *ret. */
int mcp_inquire(struct runtime *runtime, const struct process *process, const struct route *route,
                int signals, struct catalog **ret, struct error *err) MUST_CHECK;
