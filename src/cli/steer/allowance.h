/* Works out which permit the words given to `box allow` ask for. */
#pragma once

#include "cli/steer/client.h"
#include "cli/steer/permit.h"

/* It lasts as long as the process. */
struct allowance {
    bool is_tcp, writes, is_program, is_mcp, is_last; /* the options, of which one at most is set */
    const char *what;
    const struct config *config;
    struct strings stores;
    struct strings storage; /* for what `wanted` points to */
    struct wanted_permit wanted;
};

/* Fills in `wanted` from the members before it. */
int allowance_read(struct allowance *allowance, struct error *err) MUST_CHECK;
