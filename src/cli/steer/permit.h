/* The text of the one permit that `box allow` and an answer of "always" add. No I/O. */
#pragma once

#include "config/config.h"
#include "policy/request.h"

struct wanted_permit {
    /* For a connection, a port of 0 means any, and a star in the host is a wildcard. */
    struct request request;
    bool is_wide;        /* for the whole directory, host, program or server */
    bool also_reads;     /* what it may change */
    const char *answers; /* the @id of a forbid that asks; or NULL */
};

/* The rule, without a final line break; NULL if no literal can spell what it names. */
char *permit_text(const struct wanted_permit *wanted) MUST_CHECK;

/* What the wide permit is for, in words; NULL if there is none, or it would open too much. */
char *permit_wider_choice(const struct config *config, const struct request *request) MUST_CHECK;
