/* Connects to a host that has several addresses as clients do (RFC 8305): the next address is tried
 * when one fails or is slow, and the first to answer is used. */
#pragma once

#include "lib/url/address.h"

struct dial_plan {
    struct ip_addresses addresses;
    int64_t deadline_ms; /* on clock_monotonic_ms() */
    /* The hooks are optional. */
    void *context;
    /* Asked just before each attempt. After a no, only those under way can still succeed. */
    bool (*may_dial)(void *context, const struct ip_address *address);
    /* Told once for each attempt. One that another has overtaken has failed. */
    void (*has_dialled)(void *context, const struct ip_address *address, bool failed);
};

/* Returns a connected non-blocking socket, or the last attempt's negative errno. */
int dial(const struct dial_plan *plan) MUST_CHECK;
/* Resolves `host` and dials it, asking nobody. Not for the workload's traffic. */
int dial_host(const char *host, uint16_t port, int64_t deadline_ms, struct error *err) MUST_CHECK;
