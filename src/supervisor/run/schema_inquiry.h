/* The two ways in which `policy generate-schema` reaches a server. Each fills the zeroed `listing`,
 * and gives up once `signals` is readable. */
#pragma once

#include <poll.h>

#include "mcp/inquiry.h"
#include "supervisor/commands/runtime.h"

int schema_ask_stdio(struct runtime *runtime, const struct process *process, int signals,
                     struct listing *listing, struct error *err) MUST_CHECK;

struct endpoint {
    const char *host;
    unsigned port;
    const char *path;
    bool uses_tls;
};

/* The result borrows from `route`. */
int schema_find_endpoint(const struct route *route, struct endpoint *ret, struct error *err)
    MUST_CHECK;
int schema_ask_remote(struct runtime *runtime, const struct route *route, int signals,
                      struct listing *listing, struct error *err) MUST_CHECK;

/* Polls until one of `events` is ready. The last of them is filled in here, for `signals`. */
int schema_wait(struct pollfd *events, size_t count, int signals, int64_t deadline_ms,
                const char *method, struct error *err) MUST_CHECK;
