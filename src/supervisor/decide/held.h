/* What enforcer.c shares with telling.c, which says what it has decided. */
#pragma once

#include "policy/decide.h"
#include "supervisor/decide/enforcer.h"

/* A decision as it outlives the lock. It holds the generation of the policy that made it. */
struct held_decision {
    struct policy *policy;
    enum decision_cause cause;
    const struct rule **rules;
    size_t rule_count;
    bool is_firm;
    unsigned marks;
    const struct rule *permit;
    bool is_of_tool; /* it is the second one about a tool call */
    enum approval approval;
    bool is_unenforced; /* a denial, which is only logged */
    char *new_fault;    /* to be told */
};

static inline struct request request_of(const struct question *question, bool is_of_tool)
{
    struct request request = question->request;
    if (is_of_tool)
        request.action = ACTION_MCP_TOOL;
    return request;
}

/* To the records, and to the watchers. */
void tell_decision(struct enforcer *enforcer, const struct question *question,
                   const struct held_decision *held);
/* To whoever was denied. With `advises`, a default denial names the `box allow` that would lift it.
 */
void tell_denial(const struct question *question, const struct held_decision *held, bool advises,
                 struct buffer *denial);
