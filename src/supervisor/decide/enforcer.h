/* The one place where a request is decided, stored in the history and recorded. Every function here
 * may be called from any thread; events take one order under one lock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "policy/request.h"
#include "policy/schema.h"
#include "supervisor/operator/feed.h"
#include "supervisor/records/decision.h"

struct approvals;
struct catalog;
struct pending_decision;
struct policy;
struct question;
struct telemetry;

enum verdict {
    VERDICT_DENY = 0,
    VERDICT_PERMIT
};

struct enforcer_options {
    struct policy *policy;    /* retained; it must serve no other enforcer */
    const char *history_path; /* absolute; NULL keeps the history in memory alone */
    /* Commit the box record only after enforcer_new() has succeeded: a committed record with no
     * history is refused, while an unused history with no record is taken over. */
    bool record_is_committed;
    struct telemetry *telemetry; /* borrowed; NULL records nothing */
    int64_t (*clock_ns)(void);   /* NULL for the wall clock */
    size_t fold_interval;        /* of the history; 0 for the usual one */
    bool only_logs;              /* what the policy denies goes ahead */
    /* Nothing but a permit opens these, which are absolute. Both are borrowed, and may be NULL. */
    const struct strings *credential_stores;
    const char *home;
};

struct enforcer {
    /* Anyone may use these. */
    struct enforcer_options options;
    struct feed feed;
    struct approvals *approvals;
    atomic_bool reads_roles; /* some rule in force reads `context.input.role` */
    atomic_bool observes_outcomes[FIXED_ACTION_COUNT];

    pthread_mutex_t lock; /* guards the rest, which is for this folder alone */
    struct policy *policy;
    bool keeps_time; /* the policy has temporal rules */
    struct history *history;
    _Atomic uint64_t *changes;
    int64_t last_time_ns;
    uint64_t last_fault; /* a hash, so that a lasting fault is told once */
};

/* Whether some rule can observe outcomes of `action`; if not, they need not be collected. */
static inline bool enforcer_observes_outcomes(const struct enforcer *enforcer, enum action action)
{
    return action != ACTION_MCP_TOOL && enforcer->observes_outcomes[action];
}

/* Opens or creates the history, and names on stderr each rule whose history an edit has reset. The
 * first stored event starts a thread, so fork before any decision. */
int enforcer_new(const struct enforcer_options *options, struct enforcer **ret_enforcer,
                 struct error *err) MUST_CHECK;
/* Syncs and closes the history. Every pending decision must have been collected. Accepts NULL. */
void enforcer_free(struct enforcer *enforcer);

/* The denial text is cut to this many bytes, and a gate's reason may follow a path. */
enum {
    DENIAL_TEXT_MAX = 16384,
    PENDING_DECISIONS_MAX = 256 /* further questions are denied at once */
};

/* One of Box's fixed checks. It follows a permit and turns it into a denial. */
struct refusal {
    const char *gate; /* recorded as the rule "enforcement:<gate>"; NULL for no refusal */
    const char *reason;
};

/* How a file's question deals with forbids that are all marked, when a permit applies as well. */
struct softening {
    /* Whether the workload could have the file's content anyway. It runs with no lock held. */
    bool (*is_known)(struct softening *softening);
    bool was_waived; /* set if that turned the denial into a permit */
    bool may_mask;   /* set if the denial may be answered with a masked copy */
};

struct asker_facts {
    char *command;   /* on the heap; or NULL */
    int64_t id;      /* of the process or the connection; or 0 */
    bool is_probing; /* it only looks for this file as it starts */
};

/* Who makes a request. This is found out only if the operator might be asked. */
struct asker {
    void (*describe)(const struct asker *asker, struct asker_facts *ret);
};

/* An mcp:call that names a tool is also decided as the tool's own action, with no default deny. */
struct question {
    struct request request;
    struct record_details details;
    struct refusal overturn;
    bool overturn_is_for_now;    /* a reload with a permit would lift it */
    struct softening *softening; /* or NULL */
    const struct asker *asker;   /* or NULL */
    /* The one that was permitted before it for the same traffic, or NULL. An approval counts only
     * if that may still go on, and so may each before it. */
    const struct question *earlier;
    /* Optional, for a stream. It is set if a rule still permits the request with its own event in
     * the history, or if an answer of "always" is about to add one. What was otherwise approved, or
     * fitted a rule only at that moment, lasts until a forbid. */
    bool *ret_rests_on_rule;
    bool permit_is_unrecorded; /* a later decision settles the operation, and is recorded instead */
};

enum answer {
    ANSWER_DENIAL = 0,  /* by the policy */
    ANSWER_TOOL_DENIAL, /* by the tool's own action, or for want of a catalog that has it */
    ANSWER_REFUSAL,     /* the policy permitted it, and the question's `overturn` refused */
    ANSWER_PERMIT,
    ANSWER_PENDING, /* the operator has it */
};

/* Decides and stores, and makes one record unless the answer is pending. A denial's text or a
 * refusal's reason is appended to `denial`, if that is not NULL. Before a permit of net:connect,
 * http:request, shell:spawn or an MCP action is returned, the history is synced.
 *
 * It never waits for the operator. ANSWER_PENDING sets *ret_pending, and is never the answer if
 * that is NULL. The caller then serves others until pending_decision_fd() is readable. */
enum answer enforcer_ask(struct enforcer *enforcer, const struct question *question,
                         struct buffer *denial, struct pending_decision **ret_pending) MUST_CHECK;

/* It becomes readable once the operator has answered. Only poll it: it is borrowed. */
int pending_decision_fd(const struct pending_decision *pending);

/* Ends a pending decision as enforcer_ask() ends the others, and frees it. Call it exactly once,
 * with the same question, which the history does not count again. Called before the operator has
 * answered, as when the asker has gone, it withdraws the question and gives a denial.
 *
 * An approved tool call may then wait for its tool's own action. That gives ANSWER_PENDING, and
 * `pending` has a new descriptor and is to be collected again. */
enum answer enforcer_collect(struct enforcer *enforcer, struct pending_decision *pending,
                             const struct question *question, struct buffer *denial);

/* Asks and waits, for a thread that serves one caller and holds no lock. */
enum verdict enforcer_decide(struct enforcer *enforcer, const struct question *question,
                             struct buffer *denial) MUST_CHECK;

/* Denies whatever is pending, and lets no later question wait. Accepts NULL. */
void enforcer_end_waits(struct enforcer *enforcer);

/* Adds the ::response or ::error event of a permitted request, if some rule can observe it. */
void enforcer_report(struct enforcer *enforcer, const struct request *request,
                     const struct outcome *outcome);

/* The generation of the policy that is in force, retained. Only its rules may be read. */
struct policy *enforcer_retain_policy(struct enforcer *enforcer) MUST_CHECK;

/* Whether the rules of a newly loaded policy fit the tools that the servers have listed. */
int enforcer_check_policy(struct enforcer *enforcer, struct policy *policy, struct error *err)
    MUST_CHECK;
/* Retains it and puts it in force between two decisions, or changes nothing. Rules that are the
 * same keep their history, and each of the others gets a line in `notices`. */
int enforcer_replace_policy(struct enforcer *enforcer, struct policy *policy,
                            struct strings *notices, struct error *err) MUST_CHECK;

/* Records a refusal by one of Box's own checks, for which the policy is not asked. */
void enforcer_record_refusal(struct enforcer *enforcer, const struct request *request,
                             const struct record_details *details, struct refusal refusal);

/* From now on, adds to *count whenever a verdict may have changed, before any other is given. */
void enforcer_count_changes(struct enforcer *enforcer, _Atomic uint64_t *count);

/* Whether a rule permits it now. This makes no event and no record, and never waits.
 * `softening` may be NULL. */
bool enforcer_would_permit(struct enforcer *enforcer, const struct request *request,
                           struct softening *softening);

enum review_kind {
    REVIEW_OF_FORBIDS, /* only a forbid or a fault ends it */
    REVIEW_OF_ALL,
    REVIEW_OF_REQUEST, /* all but budgets and the like, which have counted it already */
};

/* Whether something that was permitted earlier may go on. It makes no event, and records only a
 * denial. */
enum verdict enforcer_review(struct enforcer *enforcer, const struct question *question,
                             enum review_kind kind, struct buffer *denial) MUST_CHECK;

/* Checks the rules that name `server` against its tools, then puts rules and tools in force in one
 * step. It takes `catalog`; after a refusal the earlier catalog, if any, stays. A NULL `catalog`
 * withdraws the server's tools, as when its listing is denied or fails, and always succeeds. */
int enforcer_set_catalog(struct enforcer *enforcer, const char *server, struct catalog *catalog,
                         struct error *err);

/* Whether some rule names `server` while it has no catalog. */
bool enforcer_awaits_server(struct enforcer *enforcer, const char *server);

enum forbidding {
    FORBIDDING_NONE,
    FORBIDDING_MARKED, /* by rules that may give way */
    FORBIDDING_FULL,
};
/* Whether a forbid would apply. It leaves no event and no record. */
enum forbidding enforcer_foresee(struct enforcer *enforcer, const struct request *request);
