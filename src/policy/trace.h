/* Traces: a list of events as text, one a line, for replaying through a policy. */
#pragma once

#include "lib/base/error.h"
#include "policy/policy.h"

enum {
    TRACE_BYTES_MAX = 256 << 20
};

struct replay {
    const char *path; /* for messages */
    struct slice text;
    bool explains; /* adds the deciding rules to each line */
};

/* Gives every event to `policy`, whose history must be empty, and appends one line for each request
 * to `out`. A refusal names the place of the first mistake. */
int trace_replay(struct policy *policy, const struct replay *replay, struct buffer *out,
                 struct error *err) MUST_CHECK;
