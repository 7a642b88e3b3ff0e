/* The one place where a request is decided, stored in the history and recorded. Every function here
 * may be called from any thread; events take one order under one lock. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "policy/request.h"
#include "supervisor/records/decision.h"

struct catalog;
struct enforcer;
struct policy;
struct telemetry;

struct enforcer_options {
    struct policy *policy;    /* borrowed: it must outlive the enforcer, and serve no other */
    const char *history_path; /* absolute; NULL keeps the history in memory alone */
    /* Commit the box record only after enforcer_new() has succeeded: a committed record with no
     * history is refused, while an unused history with no record is taken over. */
    bool record_is_committed;
    struct telemetry *telemetry; /* borrowed; NULL records nothing */
    int64_t (*clock_ns)(void);   /* NULL for the wall clock */
};

/* Opens or creates the history, and names on stderr each rule whose history an edit has reset. The
 * first stored event starts a thread, so fork before any decision. */
int enforcer_new(const struct enforcer_options *options, struct enforcer **ret_enforcer,
                 struct error *err) MUST_CHECK;
/* Syncs and closes the history. Accepts NULL. */
void enforcer_free(struct enforcer *enforcer);

enum verdict {
    VERDICT_DENY = 0,
    VERDICT_PERMIT
};

/* The denial text is cut to this many bytes, and a gate's reason may follow a path. */
enum {
    DENIAL_TEXT_MAX = 16384
};

/* One of Box's fixed checks. It follows a permit and turns it into a denial. */
struct refusal {
    const char *gate; /* recorded as the rule "enforcement:<gate>"; NULL for no refusal */
    const char *reason;
};

struct question {
    struct request request;
    struct record_details details;
    struct refusal overturn;
    bool permit_is_unrecorded; /* a later decision settles the operation, and is recorded instead */
};

/* Decides, stores and records. On a denial it appends to `denial` (if not NULL) the policy's denial
 * text, or the reason of `overturn` if the policy permitted. Before a permit of net:connect,
 * http:request, shell:spawn or an MCP action is returned, the history is synced. */
enum verdict enforcer_decide(struct enforcer *enforcer, const struct question *question,
                             struct buffer *denial) MUST_CHECK;

/* Adds the ::response or ::error event of a permitted request, if some rule can observe it. */
void enforcer_report(struct enforcer *enforcer, const struct request *request,
                     const struct outcome *outcome);

/* Whether some rule can observe outcomes of `action`; if not, they need not be collected. */
bool enforcer_observes_outcomes(const struct enforcer *enforcer, enum action action);

/* Records a refusal by one of Box's own checks, for which the policy is not asked. */
void enforcer_record_refusal(struct enforcer *enforcer, const struct request *request,
                             const struct record_details *details, struct refusal refusal);

/* Says that nobody was told of a denial, so the run's closing line does not count it. */
void enforcer_discount_denial(struct enforcer *enforcer);

/* Checks the rules that name `server` against its tools, then puts rules and tools in force in one
 * step. It takes `catalog`; after a refusal the earlier catalog, if any, stays. A NULL `catalog`
 * withdraws the server's tools, as when its listing is denied or fails, and always succeeds. */
int enforcer_set_catalog(struct enforcer *enforcer, const char *server, struct catalog *catalog,
                         struct error *err);

/* Whether some rule names `server` while it has no catalog. */
bool enforcer_awaits_server(struct enforcer *enforcer, const char *server);

/* Zero is a denial. */
enum tool_verdict {
    TOOL_DENIED_AS_CALL = 0, /* by mcp:call */
    TOOL_DENIED_BY_OVERTURN, /* mcp:call permitted it, and the question's `overturn` refused */
    TOOL_DENIED_AS_TOOL,     /* by the tool's own action, or for want of a catalog that has it */
    TOOL_PERMITTED,
};

/* Takes an ACTION_MCP_CALL question for a tools/call through both gates, and makes one record, for
 * the gate that settled it. The second has no default deny. */
enum tool_verdict enforcer_decide_tool_call(struct enforcer *enforcer,
                                            const struct question *question, struct buffer *denial)
    MUST_CHECK;
