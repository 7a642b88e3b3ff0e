#include "supervisor/decide/enforcer.h"

#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "policy/decide.h"
#include "policy/map.h"
#include "policy/schema.h"
#include "policy/temporal/monitor.h"
#include "supervisor/decide/history/history.h"
#include "supervisor/records/telemetry.h"

/* A decision as it outlives the lock. It holds the generation of the policy that made it. */
struct held_decision {
    struct policy *policy;
    enum decision_reason reason;
    const struct rule **rules;
    size_t rule_count;
    unsigned marks;
    const struct rule *permit;
    bool is_of_tool; /* it is the second one about a tool call */
    bool is_approved;
    char *new_fault; /* to be told */
};

struct pending_decision {
    struct pending_decision *next;
    uint64_t id;
    struct held_decision held;
    int wake; /* an eventfd */
    bool is_answered;
};

struct enforcer {
    struct telemetry *telemetry;
    struct approver approver;
    int64_t (*clock_ns)(void);
    bool keeps_time; /* the policy has temporal rules */
    bool reads_roles;
    bool observes_outcomes[FIXED_ACTION_COUNT];

    pthread_mutex_t lock; /* guards the rest, and each pending decision that is listed */
    struct policy *policy;
    struct history *history;
    _Atomic uint64_t *changes;
    int64_t last_time_ns;
    uint64_t last_pending_id;
    uint64_t last_fault; /* a hash, so that a lasting fault is told once */
    struct pending_decision *pending;
    size_t pending_count;
    bool waits_have_ended;
};

int enforcer_new(const struct enforcer_options *options, struct enforcer **ret_enforcer,
                 struct error *err)
{
    AUTO_FREE struct enforcer *enforcer = NEW(struct enforcer);
    enforcer->telemetry = options->telemetry;
    enforcer->clock_ns = options->clock_ns ? options->clock_ns : clock_wall_ns;
    enforcer->approver = options->approver;
    enforcer->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

    struct monitor *monitor = policy_monitor(options->policy);
    size_t temporal_rule_count;
    monitor_rules(monitor, &temporal_rule_count);
    enforcer->keeps_time = temporal_rule_count > 0;
    enforcer->reads_roles = policy_reads_roles(options->policy);
    for (size_t i = 0; i < FIXED_ACTION_COUNT; i++)
        enforcer->observes_outcomes[i] =
            monitor_observes(monitor, schema_actions[i].entity, "response", NULL) ||
            monitor_observes(monitor, schema_actions[i].entity, "error", NULL);

    AUTO_STRINGS struct strings resets = { 0 };
    int r = 0;
    if (options->history_path)
        r = history_open(options->history_path, options->record_is_committed,
                         options->fold_interval ?: HISTORY_FOLD_INTERVAL, &enforcer->history, err);
    if (enforcer->history)
        r = history_serve(enforcer->history, monitor, enforcer->clock_ns(), &resets,
                          &enforcer->last_time_ns, err);
    if (r < 0) {
        history_close(enforcer->history, 0);
        return error_wrap(err, r, "policy staging failed");
    }
    for (size_t i = 0; options->record_is_committed && i < resets.count; i++)
        log_notice("%s", resets.items[i]);
    enforcer->policy = policy_retain(options->policy);
    *ret_enforcer = take_ptr(&enforcer);
    return 0;
}

void enforcer_free(struct enforcer *enforcer)
{
    if (!enforcer)
        return;
    history_close(enforcer->history, enforcer->clock_ns());
    policy_free(enforcer->policy);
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
    if (enforcer->changes && event->body.len > 0)
        ++*enforcer->changes;
    return enforcer->history && event->body.len > 0 ? history_append(enforcer->history, event)
                                                    : NULL;
}

static bool fault_is_new(struct enforcer *enforcer, const char *fault)
{
    uint64_t earlier = enforcer->last_fault;
    enforcer->last_fault = hash_bytes(0, slice_of_string(fault));
    return enforcer->last_fault != earlier;
}

static void held_decision_done(struct held_decision *held)
{
    policy_free(take_ptr(&held->policy));
    free(take_ptr(&held->rules));
    free(take_ptr(&held->new_fault));
}

static bool is_tool_call(const struct question *question)
{
    return question->request.action == ACTION_MCP_CALL && question->request.mcp.tool;
}

static struct request request_of(const struct question *question, bool is_of_tool)
{
    struct request request = question->request;
    if (is_of_tool)
        request.action = ACTION_MCP_TOOL;
    return request;
}

static void hold(struct enforcer *enforcer, const struct decision *decision, bool is_of_tool,
                 struct held_decision *held)
{
    held_decision_done(held);
    *held = (struct held_decision){
        .policy = policy_retain(enforcer->policy),
        .reason = decision->reason,
        .rules = memory_zeroed(decision->rule_count, sizeof(const struct rule *)),
        .rule_count = decision->rule_count,
        .marks = decision->marks,
        .permit = decision->permit,
        .is_of_tool = is_of_tool,
    };
    for (size_t i = 0; i < decision->rule_count; i++)
        held->rules[i] = decision->rules[i];
    if (decision->fault && fault_is_new(enforcer, decision->fault))
        held->new_fault = string_copy(decision->fault);
}

/* Under the lock. If no rule applies to a tool's own action, the decision before it stands. */
static enum decision_reason decide(struct enforcer *enforcer, const struct question *question,
                                   bool is_of_tool, struct held_decision *held)
{
    struct request request = request_of(question, is_of_tool);
    struct decision decision;
    const char *fault = stamp(enforcer, true);
    if (!fault) {
        policy_decide(enforcer->policy, &request, enforcer->last_time_ns, &decision);
        fault = store(enforcer, &decision.stored);
    }
    if (fault)
        decision = (struct decision){ .reason = REASON_FAULT, .fault = fault };
    if (is_of_tool && decision.reason == REASON_NO_MATCH)
        return REASON_PERMITTED;

    hold(enforcer, &decision, is_of_tool, held);
    return decision.reason;
}

/* Under the lock: what can still stop a request that has its permit. */
static enum answer follow_permit(struct enforcer *enforcer, const struct question *question,
                                 struct held_decision *held)
{
    if (question->overturn.gate)
        return ANSWER_REFUSAL;
    return is_tool_call(question) && decide(enforcer, question, true, held) != REASON_PERMITTED
               ? ANSWER_TOOL_DENIAL
               : ANSWER_PERMIT;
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

static void record_decision(struct enforcer *enforcer, const struct request *request,
                            const struct record_details *details, const struct held_decision *held)
{
    static const enum record_cause causes[] = {
        [REASON_FAULT] = RECORD_INTERNAL_FAULT,
        [REASON_NO_MATCH] = RECORD_NO_MATCH,
        [REASON_FORBIDDEN] = RECORD_FORBIDDEN,
        [REASON_PERMITTED] = RECORD_PERMITTED,
        [REASON_CATALOG_AWAITED] = RECORD_POLICY_PENDING,
        [REASON_NO_CATALOG] = RECORD_NO_MATCH,
    };
    AUTO_FREE const char **ids = memory_zeroed(held->rule_count + 1, sizeof(const char *));
    for (size_t i = 0; i < held->rule_count; i++)
        ids[i] = held->rules[i]->name;
    if (held->is_approved)
        ids[0] = "<approved>";
    const uint8_t *description = held->rule_count > 0 ? held->rules[0]->description.ptr : NULL;
    telemetry_record_decision(enforcer->telemetry,
                              &(struct decision_record){
                                  .request = request,
                                  .details = details,
                                  .cause = causes[held->reason],
                                  .rule_ids = ids,
                                  .rule_count = held->is_approved ? 1 : held->rule_count,
                                  .description = (const char *)description,
                                  .is_approved = held->is_approved,
                              });
}

/* Requests whose effects reach beyond this machine's files, so that a power cut cannot undo them.
 */
static bool needs_sync(enum action action)
{
    return action > ACTION_FS_OTHER && action != ACTION_SHELL_EXEC;
}

/* Turns a permit into a fault if what came before it cannot be made durable. */
static enum answer secure_permit(struct enforcer *enforcer, const struct question *question,
                                 struct held_decision *held)
{
    const char *fault = enforcer->history && needs_sync(question->request.action)
                            ? history_sync(enforcer->history)
                            : NULL;
    if (!fault)
        return ANSWER_PERMIT;
    held_decision_done(held);
    *held = (struct held_decision){ .reason = REASON_FAULT,
                                    .is_of_tool = is_tool_call(question),
                                    .new_fault = string_copy(fault) };
    return held->is_of_tool ? ANSWER_TOOL_DENIAL : ANSWER_DENIAL;
}

static enum answer soften_denial(const struct question *question, struct held_decision *held)
{
    struct softening *softening = question->softening;
    softening->was_waived = (held->marks & MARK_UNLESS_TRACKED) && softening->is_known(softening);
    if (!softening->was_waived) {
        softening->may_mask = (held->marks & MARK_MASK) && !question->overturn.gate;
        return ANSWER_DENIAL;
    }
    held->reason = REASON_PERMITTED;
    held->rules[0] = held->permit;
    held->rule_count = 1;
    return question->overturn.gate ? ANSWER_REFUSAL : ANSWER_PERMIT;
}

/* Everything that may be slow happens here, without the lock. */
static enum answer conclude(struct enforcer *enforcer, const struct question *question,
                            struct held_decision *held, enum answer answer, struct buffer *denial)
{
    if (held->marks && question->softening)
        answer = soften_denial(question, held);
    if (answer == ANSWER_REFUSAL) {
        enforcer_record_refusal(enforcer, &question->request, &question->details,
                                question->overturn);
        if (denial)
            buffer_append_string(denial, question->overturn.reason);
        return answer;
    }
    if (answer == ANSWER_PERMIT)
        answer = secure_permit(enforcer, question, held);
    if (held->new_fault)
        log_plain("policy: warn: dogwood evaluation failed: %s; denying", held->new_fault);
    struct request request = request_of(question, held->is_of_tool);
    if (answer != ANSWER_PERMIT && denial)
        denial_append(denial, &request,
                      &(struct decision){ .reason = held->reason,
                                          .rules = held->rules,
                                          .rule_count = held->rule_count });
    if (answer != ANSWER_PERMIT || held->is_approved || !question->permit_is_unrecorded)
        record_decision(enforcer, &request, &question->details, held);
    return answer;
}

/* Under the lock. It takes `held`, or returns NULL if the decision cannot wait. */
static struct pending_decision *pending_new(struct enforcer *enforcer, struct held_decision *held)
{
    bool has_room = !enforcer->waits_have_ended && enforcer->pending_count < PENDING_DECISIONS_MAX;
    int wake = has_room ? eventfd(0, EFD_CLOEXEC) : -1;
    if (wake < 0)
        return NULL;
    struct pending_decision *pending = NEW(struct pending_decision);
    *pending = (struct pending_decision){
        .next = enforcer->pending, .id = ++enforcer->last_pending_id, .held = *held, .wake = wake
    };
    *held = (struct held_decision){ 0 };
    enforcer->pending = pending;
    enforcer->pending_count++;
    return pending;
}

enum answer enforcer_ask(struct enforcer *enforcer, const struct question *question,
                         struct buffer *denial, struct pending_decision **ret_pending)
{
    assert(question->request.action != ACTION_MCP_TOOL);
    AUTO(held_decision_done) struct held_decision held = { 0 };
    bool may_wait = ret_pending && enforcer->approver.take && !question->overturn.gate;
    pthread_mutex_lock(&enforcer->lock);
    enum decision_reason reason = decide(enforcer, question, false, &held);
    enum answer answer =
        reason == REASON_PERMITTED ? follow_permit(enforcer, question, &held) : ANSWER_DENIAL;
    struct pending_decision *pending =
        may_wait && reason == REASON_NO_MATCH ? pending_new(enforcer, &held) : NULL;
    pthread_mutex_unlock(&enforcer->lock);

    if (!pending)
        return conclude(enforcer, question, &held, answer, denial);
    if (!enforcer->approver.take(enforcer->approver.context, pending->id, question))
        return enforcer_collect(enforcer, pending, question, denial);
    *ret_pending = pending;
    return ANSWER_PENDING;
}

int pending_decision_fd(const struct pending_decision *pending)
{
    return pending->wake;
}

bool enforcer_answer(struct enforcer *enforcer, uint64_t id, enum verdict verdict)
{
    pthread_mutex_lock(&enforcer->lock);
    struct pending_decision *pending = enforcer->pending;
    while (pending && (pending->id != id || pending->is_answered))
        pending = pending->next;
    if (pending) {
        pending->is_answered = true;
        pending->held.is_approved = verdict == VERDICT_PERMIT;
        eventfd_write(pending->wake, 1);
    }
    pthread_mutex_unlock(&enforcer->lock);
    return pending != NULL;
}

void enforcer_end_waits(struct enforcer *enforcer)
{
    if (!enforcer)
        return;
    pthread_mutex_lock(&enforcer->lock);
    enforcer->waits_have_ended = true;
    for (struct pending_decision *pending = enforcer->pending; pending; pending = pending->next) {
        pending->is_answered = true;
        eventfd_write(pending->wake, 1);
    }
    pthread_mutex_unlock(&enforcer->lock);
}

enum answer enforcer_collect(struct enforcer *enforcer, struct pending_decision *pending,
                             const struct question *question, struct buffer *denial)
{
    pthread_mutex_lock(&enforcer->lock);
    struct pending_decision **link = &enforcer->pending;
    while (*link != pending)
        link = &(*link)->next;
    *link = pending->next;
    enforcer->pending_count--;
    AUTO(held_decision_done) struct held_decision held = pending->held;
    enum answer answer = ANSWER_DENIAL;
    if (held.is_approved) {
        held.reason = REASON_PERMITTED;
        answer = follow_permit(enforcer, question, &held);
    }
    pthread_mutex_unlock(&enforcer->lock);
    fd_close(&pending->wake);
    free(pending);
    return conclude(enforcer, question, &held, answer, denial);
}

enum verdict enforcer_decide(struct enforcer *enforcer, const struct question *question,
                             struct buffer *denial)
{
    struct pending_decision *pending = NULL;
    enum answer answer = enforcer_ask(enforcer, question, denial, &pending);
    if (pending) {
        struct pollfd wake = { .fd = pending->wake, .events = POLLIN };
        (void)TEMP_FAILURE_RETRY(poll(&wake, 1, -1));
        answer = enforcer_collect(enforcer, pending, question, denial);
    }
    return answer == ANSWER_PERMIT ? VERDICT_PERMIT : VERDICT_DENY;
}

void enforcer_discount_denial(struct enforcer *enforcer)
{
    telemetry_discount_denial(enforcer->telemetry);
}

struct policy *enforcer_retain_policy(struct enforcer *enforcer)
{
    pthread_mutex_lock(&enforcer->lock);
    struct policy *policy = policy_retain(enforcer->policy);
    pthread_mutex_unlock(&enforcer->lock);
    return policy;
}

bool enforcer_observes_outcomes(const struct enforcer *enforcer, enum action action)
{
    return action != ACTION_MCP_TOOL && enforcer->observes_outcomes[action];
}

bool enforcer_reads_roles(const struct enforcer *enforcer)
{
    return enforcer->reads_roles;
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

void enforcer_count_changes(struct enforcer *enforcer, _Atomic uint64_t *count)
{
    pthread_mutex_lock(&enforcer->lock);
    enforcer->changes = count;
    pthread_mutex_unlock(&enforcer->lock);
}

/* Under the lock. */
static struct decision preview(struct enforcer *enforcer, const struct request *request)
{
    struct decision decision = { .reason = REASON_FAULT, .fault = stamp(enforcer, true) };
    if (!decision.fault)
        policy_preview(enforcer->policy, request, enforcer->last_time_ns, &decision);
    return decision;
}

bool enforcer_would_permit(struct enforcer *enforcer, const struct request *request)
{
    pthread_mutex_lock(&enforcer->lock);
    bool permits = preview(enforcer, request).reason == REASON_PERMITTED;
    pthread_mutex_unlock(&enforcer->lock);
    return permits;
}

enum verdict enforcer_review(struct enforcer *enforcer, const struct question *question,
                             bool needs_permit, struct buffer *denial)
{
    AUTO(held_decision_done) struct held_decision held = { 0 };
    pthread_mutex_lock(&enforcer->lock);
    struct decision decision = preview(enforcer, &question->request);
    bool goes_on = decision.reason == REASON_PERMITTED ||
                   (decision.reason == REASON_NO_MATCH && !needs_permit);
    if (!goes_on)
        hold(enforcer, &decision, false, &held);
    pthread_mutex_unlock(&enforcer->lock);
    return goes_on || conclude(enforcer, question, &held, ANSWER_DENIAL, denial) == ANSWER_PERMIT
               ? VERDICT_PERMIT
               : VERDICT_DENY;
}

void enforcer_record_stream_end(struct enforcer *enforcer, const struct record_details *details,
                                const struct outcome *outcome)
{
    telemetry_record_stream_end(enforcer->telemetry, details, outcome);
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
