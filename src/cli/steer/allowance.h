/* Works out which permit the words given to `box allow` ask for. */
#pragma once

#include "cli/steer/client.h"
#include "cli/steer/permit.h"

struct allowance {
    int form; /* the option that was given, or 0 */
    const char *what;
    enum reload_manner manner;
    struct config *config;
    struct strings stores;
    struct strings storage; /* for what `wanted` points to */
    struct wanted_permit wanted;
};

void allowance_done(struct allowance *allowance);
/* Fills in `wanted` from the members before it. */
int allowance_read(struct allowance *allowance, struct error *err) MUST_CHECK;
