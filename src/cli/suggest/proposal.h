/* The narrowest permit for one recorded denial. No I/O. */
#pragma once

#include "cli/log/line.h"
#include "config/config.h"
#include "lib/base/buffer.h"
#include "policy/request.h"

/* The buffers hold policy text, in which the workload's text is only ever inside string literals.
 * Proposals that differ in `value` alone make one rule. */
struct proposal {
    enum action action;
    struct buffer comment;
    struct buffer condition; /* may be empty if there is a field */
    const char *field;       /* of context.input; NULL if the condition says it all */
    struct buffer value;
};

#define DENIAL_INEXACT "its record does not tell exactly what was asked"
/* Rebuilds the request as far as the record tells it; false if it tells too little. The request
 * points into the other three. */
bool request_of_denial(const struct config *config, const struct logged_decision *denial,
                       struct strings *storage, struct request *ret) MUST_CHECK;

struct proposal proposal_for(const struct request *request);
void proposal_done(struct proposal *proposal);
