/* Deciding with a loaded policy, which holds its rules' history in memory. These functions take no
 * lock, and what they return lasts until the next call. Times must never go backwards. */
#pragma once

#include "policy/event.h"
#include "policy/policy.h"
#include "policy/syntax/tree.h"

struct catalog;

enum decision_cause {
    CAUSE_FAULT = 0,
    CAUSE_NO_MATCH, /* a denial, except of a tool's own action */
    CAUSE_FORBIDDEN,
    CAUSE_PERMITTED,
    CAUSE_CATALOG_AWAITED, /* the tool's server has no catalog yet */
    CAUSE_NO_CATALOG,      /* its catalog was withdrawn, or lacks the tool */
};

struct decision {
    enum decision_cause cause;
    const struct rule *const *rules; /* that applied with the deciding effect, in file order */
    size_t rule_count;
    bool is_firm;              /* forbidden, and no answer can lift that */
    unsigned marks;            /* that every forbid has, if only they stand against `permit` */
    const struct rule *permit; /* the first that applied, or NULL */
    const char *fault;
    struct stored_event stored; /* to be stored before the verdict is given */
};

/* Adds the request to the history, then decides it. */
void policy_decide(struct policy *policy, const struct request *request, int64_t time_ns,
                   struct decision *decision);
void policy_decide_event(struct policy *policy, const struct event *request, int64_t time_ns,
                         struct decision *decision);

/* Decides a request, and leaves the history as it is. */
void policy_preview(struct policy *policy, const struct request *request, int64_t time_ns,
                    struct decision *decision);
/* The same for a request that has been let through and is still under way. A rule that watches the
 * network's own events, as a budget does, has had its say, and stands in the way no more. Such a
 * permit still covers only the requests that its other conditions admit. */
void policy_preview_under_way(struct policy *policy, const struct request *request, int64_t time_ns,
                              struct decision *decision);
/* Whether some rule's scope names it. This needs no lock. */
bool policy_names_action(const struct policy *policy, enum action action);

/* Adds an outcome to the history. Returns NULL, or why it could not. */
const char *policy_report(struct policy *policy, const struct request *request,
                          const struct outcome *outcome, int64_t time_ns,
                          struct stored_event *stored) MUST_CHECK;

/* Checks the rules that name `server` against its catalog, then puts both in force. It takes the
 * catalog; after a refusal the earlier one stays. NULL withdraws the catalog and cannot fail. */
int policy_set_catalog(struct policy *policy, const char *server, struct catalog *catalog,
                       struct error *err);
/* For a policy that is to replace `earlier`, and declares the same servers: checks its rules
 * against the catalogs that `earlier` has, and then takes those over. */
int policy_check_catalogs(struct policy *policy, const struct policy *earlier, struct error *err)
    MUST_CHECK;
void policy_take_catalogs(struct policy *policy, struct policy *earlier);
/* Whether some rule names `server`, which has no catalog in force. */
bool policy_awaits_server(const struct policy *policy, const char *server);

/* The history in memory, through which a stored one is restored. */
struct monitor *policy_monitor(const struct policy *policy);

/* What a denial is said to be on, as a heap string. */
char *request_subject(const struct request *request) MUST_CHECK;
/* Appends "policy denied this operation on ...". `request` may be a tool's. */
void denial_append(struct buffer *out, const struct request *request,
                   const struct decision *decision);
