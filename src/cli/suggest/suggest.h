/* Turns a run's default denials into permits, each for exactly what was refused. */
#pragma once

#include "cli/log/line.h"
#include "config/config.h"
#include "policy/policy.h"

/* Denials past either limit wait for a later run. */
enum {
    SUGGEST_DENIALS_MAX = 10000, /* that differ */
    SUGGEST_BYTES_MAX = 2 * MIB,
};

struct suggestions;

/* Both are borrowed. `policy` must have an empty history, and serves nothing else afterwards. */
struct suggestions *suggestions_new(const struct config *config, struct policy *policy);
void suggestions_free(struct suggestions *suggestions);

/* A decision_handler. Says on stderr why a default denial gets no rule. */
void suggestions_add(void *context, const struct logged_decision *decision);
/* Appends the rules, as text that can follow any policy. */
void suggestions_write(struct suggestions *suggestions, struct buffer *out);
