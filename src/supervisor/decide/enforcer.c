#include "supervisor/decide/enforcer.h"

#include <assert.h>
#include <pthread.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "policy/decide.h"
#include "policy/map.h"
#include "policy/schema.h"
#include "policy/temporal/monitor.h"
#include "supervisor/decide/history/history.h"
#include "supervisor/records/telemetry.h"

enum {
    INLINE_RULES = 8
};

struct enforcer {
    struct telemetry *telemetry;
    int64_t (*clock_ns)(void);
    bool keeps_time; /* the policy has temporal rules */
    bool observes_outcomes[FIXED_ACTION_COUNT];

    pthread_mutex_t lock; /* guards the rest */
    struct policy *policy;
    struct history *history;
    int64_t last_time_ns;
    uint64_t last_fault; /* a hash, so that a lasting fault is told once */
};

/* What is needed of a decision once the lock is released. */
struct judgement {
    enum record_cause cause;
    const char **rule_ids; /* `inline_ids`, or on the heap */
    size_t rule_count;
    const char *description;
    const char *inline_ids[INLINE_RULES];
};

static void judgement_done(struct judgement *judgement)
{
    if (judgement->rule_ids != judgement->inline_ids)
        free(judgement->rule_ids);
}
#define AUTO_JUDGEMENT AUTO(judgement_done)

int enforcer_new(const struct enforcer_options *options, struct enforcer **ret_enforcer,
                 struct error *err)
{
    AUTO_FREE struct enforcer *enforcer = NEW(struct enforcer);
    enforcer->telemetry = options->telemetry;
    enforcer->clock_ns = options->clock_ns ? options->clock_ns : clock_wall_ns;
    enforcer->policy = options->policy;
    enforcer->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

    struct monitor *monitor = policy_monitor(options->policy);
    size_t temporal_rule_count;
    monitor_rules(monitor, &temporal_rule_count);
    enforcer->keeps_time = temporal_rule_count > 0;
    for (size_t i = 0; i < FIXED_ACTION_COUNT; i++)
        enforcer->observes_outcomes[i] =
            monitor_observes(monitor, schema_actions[i].entity, "response", NULL) ||
            monitor_observes(monitor, schema_actions[i].entity, "error", NULL);

    if (options->history_path) {
        int r =
            history_open(options->history_path, options->record_is_committed, monitor,
                         enforcer->clock_ns(), &enforcer->history, &enforcer->last_time_ns, err);
        if (r < 0)
            return error_wrap(err, r, "policy staging failed");
    }
    *ret_enforcer = take_ptr(&enforcer);
    return 0;
}

void enforcer_free(struct enforcer *enforcer)
{
    if (!enforcer)
        return;
    history_close(enforcer->history, enforcer->clock_ns());
    free(enforcer);
}

/* Moves `last_time_ns` on for a new event. Returns NULL, or why no event can be taken. The clock
 * never turns an outcome away: it has happened, and a rule may forbid what follows. */
static const char *stamp(struct enforcer *enforcer, bool is_request)
{
    if (!enforcer->keeps_time)
        return NULL;
    int64_t now_ns = enforcer->clock_ns();
    if (is_request && enforcer->last_time_ns - now_ns > HISTORY_CLOCK_LEAD_MAX_NS)
        return "the clock is more than 5 minutes behind the latest event in the history";
    enforcer->last_time_ns = now_ns > enforcer->last_time_ns ? now_ns : enforcer->last_time_ns + 1;
    return enforcer->history ? history_failure(enforcer->history) : NULL;
}

static const char *store(struct enforcer *enforcer, const struct stored_event *event)
{
    return enforcer->history && event->body.len > 0 ? history_append(enforcer->history, event)
                                                    : NULL;
}

static bool fault_is_new(struct enforcer *enforcer, const char *fault)
{
    uint64_t earlier = enforcer->last_fault;
    enforcer->last_fault = hash_bytes(0, slice_of_string(fault));
    return enforcer->last_fault != earlier;
}

static void keep(const struct decision *decision, struct judgement *judgement)
{
    static const enum record_cause causes[] = {
        [RULING_FAULT] = RECORD_INTERNAL_FAULT,   [RULING_NO_MATCH] = RECORD_NO_MATCH,
        [RULING_FORBIDDEN] = RECORD_FORBIDDEN,    [RULING_PERMITTED] = RECORD_PERMITTED,
        [RULING_PENDING] = RECORD_POLICY_PENDING, [RULING_NO_CATALOG] = RECORD_NO_MATCH,
    };
    judgement->cause = causes[decision->ruling];
    judgement->rule_count = decision->rule_count;
    judgement->rule_ids = decision->rule_count <= INLINE_RULES
                              ? judgement->inline_ids
                              : memory_zeroed(decision->rule_count, sizeof(const char *));
    for (size_t i = 0; i < decision->rule_count; i++)
        judgement->rule_ids[i] = decision->rules[i]->name;
    if (decision->rule_count > 0 && decision->rules[0]->description.len > 0)
        judgement->description = (const char *)decision->rules[0]->description.ptr;
}

/* Requests whose effects reach beyond this machine's files, so that a power cut cannot undo them.
 */
static bool needs_sync(enum action action)
{
    return action > ACTION_FS_OTHER && action != ACTION_SHELL_EXEC;
}

static bool is_permit(const struct request *request, enum ruling ruling)
{
    return ruling == RULING_PERMITTED ||
           (ruling == RULING_NO_MATCH && request->action == ACTION_MCP_TOOL);
}

static void decide_locked(struct enforcer *enforcer, const struct request *request,
                          struct decision *decision)
{
    const char *fault = stamp(enforcer, true);
    if (!fault) {
        policy_decide(enforcer->policy, request, enforcer->last_time_ns, decision);
        fault = store(enforcer, &decision->stored);
    }
    if (fault)
        *decision = (struct decision){ .ruling = RULING_FAULT, .fault = fault };
}

static bool judge(struct enforcer *enforcer, const struct request *request,
                  struct judgement *judgement, struct buffer *denial)
{
    struct decision decision;
    AUTO_FREE char *warning = NULL;
    pthread_mutex_lock(&enforcer->lock);
    decide_locked(enforcer, request, &decision);
    keep(&decision, judgement);
    bool permits = is_permit(request, decision.ruling);
    if (!permits && denial)
        denial_append(denial, request, &decision);
    if (decision.fault && fault_is_new(enforcer, decision.fault))
        warning = string_copy(decision.fault);
    pthread_mutex_unlock(&enforcer->lock);

    if (warning)
        log_plain("policy: warn: dogwood evaluation failed: %s; denying", warning);
    return permits;
}

/* Turns a permit into a fault if what came before it cannot be made durable. */
static bool secure(struct enforcer *enforcer, const struct request *request,
                   struct judgement *judgement, struct buffer *denial)
{
    const char *fault =
        enforcer->history && needs_sync(request->action) ? history_sync(enforcer->history) : NULL;
    if (!fault)
        return true;
    log_plain("policy: warn: dogwood evaluation failed: %s; denying", fault);
    judgement->cause = RECORD_INTERNAL_FAULT;
    judgement->rule_count = 0;
    judgement->description = NULL;
    if (denial)
        denial_append(denial, request, &(struct decision){ .ruling = RULING_FAULT });
    return false;
}

static void record(struct enforcer *enforcer, const struct request *request,
                   const struct record_details *details, const struct judgement *judgement)
{
    telemetry_record_decision(enforcer->telemetry,
                              &(struct decision_record){ .request = request,
                                                         .details = details,
                                                         .cause = judgement->cause,
                                                         .rule_ids = judgement->rule_ids,
                                                         .rule_count = judgement->rule_count,
                                                         .description = judgement->description });
}

void enforcer_record_refusal(struct enforcer *enforcer, const struct request *request,
                             const struct record_details *details, struct refusal refusal)
{
    telemetry_record_decision(enforcer->telemetry,
                              &(struct decision_record){ .request = request,
                                                         .details = details,
                                                         .cause = RECORD_ENFORCEMENT,
                                                         .gate = refusal.gate,
                                                         .reason = refusal.reason });
}

void enforcer_discount_denial(struct enforcer *enforcer)
{
    telemetry_discount_denial(enforcer->telemetry);
}

static void overturn(struct enforcer *enforcer, const struct question *question,
                     struct buffer *denial)
{
    enforcer_record_refusal(enforcer, &question->request, &question->details, question->overturn);
    if (denial)
        buffer_append_string(denial, question->overturn.reason);
}

enum verdict enforcer_decide(struct enforcer *enforcer, const struct question *question,
                             struct buffer *denial)
{
    const struct request *request = &question->request;
    assert(request->action != ACTION_MCP_TOOL);
    AUTO_JUDGEMENT struct judgement judgement = { 0 };
    bool permits = judge(enforcer, request, &judgement, denial);
    if (permits && question->overturn.gate) {
        overturn(enforcer, question, denial);
        return VERDICT_DENY;
    }
    permits = permits && secure(enforcer, request, &judgement, denial);
    if (!permits || !question->permit_is_unrecorded)
        record(enforcer, request, &question->details, &judgement);
    return permits ? VERDICT_PERMIT : VERDICT_DENY;
}

enum tool_verdict enforcer_decide_tool_call(struct enforcer *enforcer,
                                            const struct question *question, struct buffer *denial)
{
    AUTO_JUDGEMENT struct judgement as_call = { 0 }, as_tool = { 0 };
    if (!judge(enforcer, &question->request, &as_call, denial)) {
        record(enforcer, &question->request, &question->details, &as_call);
        return TOOL_DENIED_AS_CALL;
    }
    if (question->overturn.gate) {
        overturn(enforcer, question, denial);
        return TOOL_DENIED_BY_OVERTURN;
    }
    struct request tool = { .action = ACTION_MCP_TOOL, .mcp = question->request.mcp };
    bool permits =
        judge(enforcer, &tool, &as_tool, denial) && secure(enforcer, &tool, &as_tool, denial);
    if (permits && as_tool.cause == RECORD_NO_MATCH)
        record(enforcer, &question->request, &question->details, &as_call);
    else
        record(enforcer, &tool, &question->details, &as_tool);
    return permits ? TOOL_PERMITTED : TOOL_DENIED_AS_TOOL;
}

bool enforcer_observes_outcomes(const struct enforcer *enforcer, enum action action)
{
    return action != ACTION_MCP_TOOL && enforcer->observes_outcomes[action];
}

void enforcer_report(struct enforcer *enforcer, const struct request *request,
                     const struct outcome *outcome)
{
    if (!enforcer_observes_outcomes(enforcer, request->action))
        return;
    struct stored_event stored;
    pthread_mutex_lock(&enforcer->lock);
    const char *fault = stamp(enforcer, false);
    if (!fault)
        fault = policy_report(enforcer->policy, request, outcome, enforcer->last_time_ns, &stored);
    if (!fault)
        fault = store(enforcer, &stored);
    AUTO_FREE char *warning = fault && fault_is_new(enforcer, fault) ? string_copy(fault) : NULL;
    pthread_mutex_unlock(&enforcer->lock);
    if (warning)
        log_plain("policy: warn: an outcome was not recorded: %s", warning);
}

int enforcer_set_catalog(struct enforcer *enforcer, const char *server, struct catalog *catalog,
                         struct error *err)
{
    pthread_mutex_lock(&enforcer->lock);
    int r = policy_set_catalog(enforcer->policy, server, catalog, err);
    pthread_mutex_unlock(&enforcer->lock);
    return r;
}

bool enforcer_awaits_server(struct enforcer *enforcer, const char *server)
{
    pthread_mutex_lock(&enforcer->lock);
    bool awaits = policy_awaits_server(enforcer->policy, server);
    pthread_mutex_unlock(&enforcer->lock);
    return awaits;
}
