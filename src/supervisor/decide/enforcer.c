#include "supervisor/decide/enforcer.h"

#include <assert.h>
#include <poll.h>
#include <unistd.h>

#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "policy/decide.h"
#include "policy/map.h"
#include "supervisor/decide/approvals.h"
#include "supervisor/decide/held.h"
#include "supervisor/decide/history/history.h"
#include "supervisor/decide/metadata_service.h"

struct pending_decision {
    struct held_decision held;
    struct waiter *waiter;
};

/* Moves `last_time_ns` on for a new event. Returns NULL, or why no event can be taken. The clock
 * never turns an outcome away: it has happened, and a rule may forbid what follows. */
static const char *stamp(struct enforcer *enforcer, bool is_request)
{
    if (!enforcer->keeps_time)
        return NULL;
    int64_t now_ns = enforcer->options.clock_ns();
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

static void hold(struct enforcer *enforcer, const struct decision *decision, bool is_of_tool,
                 struct held_decision *held)
{
    held_decision_done(held);
    *held = (struct held_decision){
        .policy = policy_retain(enforcer->policy),
        .cause = decision->cause,
        .rules = memory_zeroed(decision->rule_count, sizeof(const struct rule *)),
        .rule_count = decision->rule_count,
        .is_firm = decision->is_firm,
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
static enum decision_cause decide(struct enforcer *enforcer, const struct question *question,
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
        decision = (struct decision){ .cause = CAUSE_FAULT, .fault = fault };
    if (is_of_tool && decision.cause == CAUSE_NO_MATCH)
        return CAUSE_PERMITTED;

    hold(enforcer, &decision, is_of_tool, held);
    return decision.cause;
}

/* Under the lock: what can still stop a request that has its permit. */
static enum answer follow_permit(struct enforcer *enforcer, const struct question *question,
                                 struct held_decision *held)
{
    if (question->overturn.gate)
        return ANSWER_REFUSAL;
    return is_tool_call(question) && decide(enforcer, question, true, held) != CAUSE_PERMITTED
               ? ANSWER_TOOL_DENIAL
               : ANSWER_PERMIT;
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
    *held = (struct held_decision){ .cause = CAUSE_FAULT,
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
    held->cause = CAUSE_PERMITTED;
    held->rules[0] = held->permit;
    held->rule_count = 1;
    return question->overturn.gate ? ANSWER_REFUSAL : ANSWER_PERMIT;
}

static bool opens_credential_store(const struct enforcer *enforcer, const struct request *request)
{
    if (request->action == ACTION_SHELL_SPAWN)
        return request->shell.credential_reads && request->shell.credential_reads->count > 0;
    const struct strings *stores = enforcer->options.credential_stores;
    AUTO_FREE char *path = stores && request->action <= ACTION_FS_OTHER
                               ? path_expand(request->fs.path, enforcer->options.home)
                               : NULL;
    return path && (path_find_tree(stores, path) ||
                    (request->action != ACTION_FS_READ && credential_store_beneath(stores, path)));
}

/* Whether an answer, or only logging, could let it go ahead. */
static bool can_be_lifted(const struct enforcer *enforcer, const struct question *question,
                          const struct held_decision *held)
{
    return (held->cause == CAUSE_NO_MATCH || held->cause == CAUSE_FORBIDDEN) &&
           !opens_credential_store(enforcer, &question->request) &&
           !request_is_for_metadata_service(&question->request);
}

/* Everything that may be slow happens here, without the lock. */
static enum answer conclude(struct enforcer *enforcer, const struct question *question,
                            struct held_decision *held, enum answer answer, struct buffer *denial)
{
    if (answer == ANSWER_REFUSAL) {
        enforcer_record_refusal(enforcer, &question->request, &question->details,
                                question->overturn);
        if (denial)
            buffer_append_string(denial, question->overturn.reason);
        return answer;
    }
    if (answer == ANSWER_PERMIT)
        answer = secure_permit(enforcer, question, held);
    if (held->approval == APPROVAL_ALWAYS && question->ret_rests_on_rule)
        *question->ret_rests_on_rule = true;
    if (held->new_fault)
        log_plain("policy: warn: dogwood evaluation failed: %s; denying", held->new_fault);
    if (answer != ANSWER_PERMIT && denial)
        tell_denial(question, held, can_be_lifted(enforcer, question, held), denial);
    /* An approved lookup is recorded with the dial that follows it. */
    bool is_lookup = question->request.action == ACTION_NET_CONNECT ||
                     question->request.action == ACTION_TCP_CONNECT;
    if (answer != ANSWER_PERMIT || held->is_unenforced || (held->approval && !is_lookup) ||
        !question->permit_is_unrecorded)
        tell_decision(enforcer, question, held);
    return answer;
}

static enum approval appeal(struct enforcer *enforcer, const struct question *question,
                            const struct held_decision *held, bool is_under_way,
                            struct waiter **ret_waiter)
{
    if (held->is_firm)
        return APPROVAL_UNASKED;
    return approvals_ask(
        enforcer->approvals,
        &(struct appeal){ question, held->rules, held->rule_count, held->is_of_tool, is_under_way },
        ret_waiter);
}

/* A call that goes ahead without a permit must still pass as its tool's own action. */
static enum answer go_ahead(struct enforcer *enforcer, const struct question *question,
                            struct held_decision *held)
{
    if (question->overturn.gate || !is_tool_call(question) || held->is_of_tool)
        return question->overturn.gate ? ANSWER_REFUSAL : ANSWER_PERMIT;
    struct held_decision tool = { 0 };
    pthread_mutex_lock(&enforcer->lock);
    bool passes = decide(enforcer, question, true, &tool) == CAUSE_PERMITTED;
    pthread_mutex_unlock(&enforcer->lock);
    held_decision_done(passes ? &tool : held);
    if (!passes)
        *held = tool;
    return passes ? ANSWER_PERMIT : ANSWER_TOOL_DENIAL;
}

/* Lets a denial go ahead if only logging or an earlier answer allows it, or else asks the operator
 * if there is a `ret_waiter`. */
static enum answer reconsider(struct enforcer *enforcer, const struct question *question,
                              struct held_decision *held, enum answer answer,
                              struct waiter **ret_waiter)
{
    while ((answer == ANSWER_DENIAL || answer == ANSWER_TOOL_DENIAL) &&
           can_be_lifted(enforcer, question, held)) {
        held->is_unenforced = enforcer->options.only_logs;
        if (!held->is_unenforced && !question->overturn.gate)
            held->approval = appeal(enforcer, question, held, false, ret_waiter);
        if (!held->is_unenforced && !approval_permits(held->approval))
            break;
        answer = go_ahead(enforcer, question, held);
    }
    return answer;
}

/* Under the lock. */
static struct decision preview(struct enforcer *enforcer, const struct request *request)
{
    struct decision decision = { .cause = CAUSE_FAULT, .fault = stamp(enforcer, true) };
    if (!decision.fault)
        policy_preview(enforcer->policy, request, enforcer->last_time_ns, &decision);
    return decision;
}

enum forbidding enforcer_foresee(struct enforcer *enforcer, const struct request *request)
{
    AUTO_LOCK(&enforcer->lock);
    struct decision decision = preview(enforcer, request);
    if (decision.cause == CAUSE_FORBIDDEN && decision.marks)
        return FORBIDDING_MARKED;
    return decision.cause == CAUSE_FORBIDDEN || decision.cause == CAUSE_FAULT ? FORBIDDING_FULL
                                                                              : FORBIDDING_NONE;
}

/* Takes what `held` holds. */
static enum answer put_off(struct pending_decision *pending, struct held_decision *held,
                           struct waiter *waiter)
{
    *pending = (struct pending_decision){ *held, waiter };
    *held = (struct held_decision){ 0 };
    return ANSWER_PENDING;
}

enum answer enforcer_ask(struct enforcer *enforcer, const struct question *question,
                         struct buffer *denial, struct pending_decision **ret_pending)
{
    assert(question->request.action != ACTION_MCP_TOOL);
    AUTO(held_decision_done) struct held_decision held = { 0 };
    pthread_mutex_lock(&enforcer->lock);
    enum answer answer = decide(enforcer, question, false, &held) == CAUSE_PERMITTED
                             ? follow_permit(enforcer, question, &held)
                             : ANSWER_DENIAL;
    /* Before any other event, which could be the one that ends the permit. */
    if (answer == ANSWER_PERMIT && question->ret_rests_on_rule)
        *question->ret_rests_on_rule =
            preview(enforcer, &question->request).cause == CAUSE_PERMITTED;
    pthread_mutex_unlock(&enforcer->lock);

    if (held.marks && question->softening)
        answer = soften_denial(question, &held);
    struct waiter *waiter = NULL;
    answer = reconsider(enforcer, question, &held, answer, ret_pending ? &waiter : NULL);
    if (!waiter)
        return conclude(enforcer, question, &held, answer, denial);
    *ret_pending = NEW(struct pending_decision);
    return put_off(*ret_pending, &held, waiter);
}

int pending_decision_fd(const struct pending_decision *pending)
{
    return waiter_fd(pending->waiter);
}

void enforcer_end_waits(struct enforcer *enforcer)
{
    if (enforcer)
        approvals_end(enforcer->approvals);
}

/* If it may not, the denial takes the place of *ret_denial. */
static bool may_go_on(struct enforcer *enforcer, const struct question *question,
                      enum review_kind kind, struct held_decision *ret_denial)
{
    struct held_decision held = { 0 };
    pthread_mutex_lock(&enforcer->lock);
    struct decision decision = { .cause = CAUSE_FAULT, .fault = stamp(enforcer, true) };
    if (!decision.fault)
        (kind == REVIEW_OF_REQUEST ? policy_preview_under_way : policy_preview)(
            enforcer->policy, &question->request, enforcer->last_time_ns, &decision);
    bool goes_on = decision.cause == CAUSE_PERMITTED ||
                   (decision.cause == CAUSE_NO_MATCH && kind == REVIEW_OF_FORBIDS);
    if (!goes_on)
        hold(enforcer, &decision, false, &held);
    pthread_mutex_unlock(&enforcer->lock);
    if (!goes_on && can_be_lifted(enforcer, question, &held))
        goes_on = enforcer->options.only_logs ||
                  approval_permits(appeal(enforcer, question, &held, true, NULL));
    held_decision_done(goes_on ? &held : ret_denial);
    if (!goes_on)
        *ret_denial = held;
    return goes_on;
}

static bool was_asked_about(const struct held_decision *held, const struct rule *forbid)
{
    for (size_t i = 0; i < held->rule_count; i++)
        if (text_equal(held->rules[i]->name, forbid->name))
            return true;
    return false;
}

/* An event or a reload during the wait may have brought a forbid that nobody was asked about. */
static bool approval_stands(struct enforcer *enforcer, const struct question *question,
                            struct held_decision *held)
{
    for (const struct question *gate = question->earlier; gate; gate = gate->earlier)
        if (!may_go_on(enforcer, gate, REVIEW_OF_REQUEST, held))
            return false;
    if (held->is_of_tool && !may_go_on(enforcer, question, REVIEW_OF_FORBIDS, held))
        return false;
    struct request request = request_of(question, held->is_of_tool);
    AUTO_LOCK(&enforcer->lock);
    struct decision decision = preview(enforcer, &request);
    bool stands =
        decision.cause >= CAUSE_NO_MATCH && decision.cause <= CAUSE_PERMITTED && !decision.is_firm;
    for (size_t i = 0; decision.cause == CAUSE_FORBIDDEN && i < decision.rule_count; i++)
        stands &= was_asked_about(held, decision.rules[i]);
    if (!stands)
        hold(enforcer, &decision, held->is_of_tool, held);
    return stands;
}

enum answer enforcer_collect(struct enforcer *enforcer, struct pending_decision *pending,
                             const struct question *question, struct buffer *denial)
{
    AUTO(held_decision_done) struct held_decision held = pending->held;
    held.approval = approvals_collect(enforcer->approvals, pending->waiter);
    bool is_approved =
        approval_permits(held.approval) && approval_stands(enforcer, question, &held);
    enum answer answer = held.is_of_tool ? ANSWER_TOOL_DENIAL : ANSWER_DENIAL;
    struct waiter *waiter = NULL;
    if (is_approved)
        answer =
            reconsider(enforcer, question, &held, go_ahead(enforcer, question, &held), &waiter);
    if (waiter)
        return put_off(pending, &held, waiter);
    free(pending);
    return conclude(enforcer, question, &held, answer, denial);
}

enum verdict enforcer_decide(struct enforcer *enforcer, const struct question *question,
                             struct buffer *denial)
{
    struct pending_decision *pending = NULL;
    enum answer answer = enforcer_ask(enforcer, question, denial, &pending);
    while (answer == ANSWER_PENDING) {
        struct pollfd wake = { .fd = pending_decision_fd(pending), .events = POLLIN };
        (void)TEMP_FAILURE_RETRY(poll(&wake, 1, -1));
        answer = enforcer_collect(enforcer, pending, question, denial);
    }
    return answer == ANSWER_PERMIT ? VERDICT_PERMIT : VERDICT_DENY;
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
    AUTO_LOCK(&enforcer->lock);
    enforcer->changes = count;
}

bool enforcer_would_permit(struct enforcer *enforcer, const struct request *request,
                           struct softening *softening)
{
    pthread_mutex_lock(&enforcer->lock);
    struct decision decision = preview(enforcer, request);
    pthread_mutex_unlock(&enforcer->lock);
    if (!softening || decision.cause != CAUSE_FORBIDDEN)
        return decision.cause == CAUSE_PERMITTED;
    softening->may_mask = decision.marks & MARK_MASK;
    return (decision.marks & MARK_UNLESS_TRACKED) && softening->is_known(softening);
}

enum verdict enforcer_review(struct enforcer *enforcer, const struct question *question,
                             enum review_kind kind, struct buffer *denial)
{
    AUTO(held_decision_done) struct held_decision held = { 0 };
    if (may_go_on(enforcer, question, kind, &held))
        return VERDICT_PERMIT;
    conclude(enforcer, question, &held, ANSWER_DENIAL, denial);
    return VERDICT_DENY;
}
