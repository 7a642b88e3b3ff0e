/* Turns a run's default denials into permits, each for exactly what was refused. */

#include <unistd.h>

#include "cli/choice.h"
#include "cli/log/reader.h"
#include "cli/suggest/proposal.h"
#include "cli/suggest/withheld.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"
#include "policy/decide.h"
#include "supervisor/run/sources.h"

/* Longer than a rule's longest window, so that no question sees the one before it. */
#define QUESTION_GAP_NS (INT64_C(7) * 24 * 3600 * 1000000000)

enum {
    RULE_FRAME_BYTES = 128, /* what a rule takes beside a proposal's own text */
    /* Denials past either limit wait for a later run. */
    SUGGEST_DENIALS_MAX = 10000, /* that differ */
    SUGGEST_BYTES_MAX = 2 * MIB,
};

struct suggestions {
    const struct config *config;
    struct policy *policy;
    struct strings stores;
    struct string_set seen;
    size_t seen_count;
    struct proposal *proposals;
    size_t count, bytes;
    bool is_full;
};

static void suggestions_done(struct suggestions *suggestions)
{
    for (size_t i = 0; i < suggestions->count; i++)
        proposal_done(&suggestions->proposals[i]);
    free(suggestions->proposals);
    string_set_done(&suggestions->seen);
    strings_done(&suggestions->stores);
}

/* The resource's length comes first, so that no two denials spell the same key. */
static bool is_new(struct suggestions *suggestions, const struct logged_decision *denial)
{
    const char *argument = denial->first_argument;
    AUTO_FREE char *key =
        string_format("%zu %s%s %s%s%s%s%s%s", strlen(denial->resource), denial->resource,
                      denial->action, denial->operation, denial->http_method, denial->mcp_method,
                      denial->program, argument ? "/" : "", argument ?: "");
    if (string_set_has(&suggestions->seen, key))
        return false;
    if (suggestions->seen_count == SUGGEST_DENIALS_MAX || suggestions->bytes > SUGGEST_BYTES_MAX) {
        log_warning("too many denials to take at once; apply these rules, and run the task again");
        suggestions->is_full = true;
        return false;
    }
    string_set_add(&suggestions->seen, key);
    suggestions->seen_count++;
    return true;
}

/* The policy may have been edited since. Or one of its permits covers the request but for its
 * history or arguments, and a second permit would undo that limit. */
static const char *ask_policy(struct suggestions *suggestions, const struct request *request)
{
    if (request->action == ACTION_FS_READ && path_is_start_up_file(request->fs.path))
        return "programs only look for it as they start";
    struct decision decision;
    policy_decide(suggestions->policy, request, (int64_t)suggestions->seen_count * QUESTION_GAP_NS,
                  &decision);
    if (decision.cause == CAUSE_NO_MATCH)
        return NULL;
    return decision.cause == CAUSE_PERMITTED   ? "the policy has a permit for it"
           : decision.cause == CAUSE_FORBIDDEN ? "the policy forbids it"
                                               : "the policy cannot be evaluated on it";
}

/* Says on stderr why a default denial gets no rule. */
static void suggestions_add(void *context, const struct logged_decision *decision)
{
    struct suggestions *suggestions = context;
    if (decision->is_permit || !text_equal(decision->cause, "no_match") || suggestions->is_full ||
        !is_new(suggestions, decision))
        return;
    AUTO_STRINGS struct strings storage = { 0 };
    struct request request;
    const char *reason = DENIAL_INEXACT;
    if (request_of_denial(suggestions->config, decision, &storage, &request))
        reason = withheld_as_dangerous(suggestions->config, &suggestions->stores, &request)
                     ?: ask_policy(suggestions, &request);
    if (reason) {
        log_notice("no rule for %.64s on '%.256s': %s", decision->action, decision->resource,
                   reason);
        return;
    }
    struct proposal proposal = proposal_for(&request);
    suggestions->bytes +=
        RULE_FRAME_BYTES + proposal.comment.len + proposal.condition.len + proposal.value.len;
    *ARRAY_APPEND(suggestions->proposals, suggestions->count) = proposal;
}

static int compare_text(const struct buffer *a, const struct buffer *b)
{
    return name_compare(buffer_slice(a), buffer_slice(b));
}

static int compare_rules(const struct proposal *a, const struct proposal *b)
{
    return compare_text(&a->comment, &b->comment)
               ?: (int)a->action - (int)b->action ?: compare_text(&a->condition, &b->condition);
}

static int compare_proposals(const void *left, const void *right)
{
    const struct proposal *a = left, *b = right;
    return compare_rules(a, b) ?: compare_text(&a->value, &b->value);
}

static void append_values(struct buffer *out, const struct proposal *first, size_t count)
{
    if (compare_text(&first->value, &first[count - 1].value) == 0) {
        buffer_printf(out, "context.input.%s == %s", first->field, buffer_string(&first->value));
        return;
    }
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_text(&first[i - 1].value, &first[i].value) != 0)
            buffer_printf(out, "%s\n        %s", i > 0 ? "," : "", buffer_string(&first[i].value));
    buffer_printf(out, "\n    ].contains(context.input.%s)", first->field);
}

static void append_rule(struct buffer *out, const struct proposal *first, size_t count)
{
    buffer_printf(out, "permit(principal, action == Box::Action::\"%s\", resource) when {\n    %s",
                  action_name(first->action), buffer_string(&first->condition));
    if (first->field && first->condition.len > 0)
        buffer_append_string(out, " &&\n    ");
    if (first->field)
        append_values(out, first, count);
    buffer_append_string(out, "\n};\n");
}

/* Appends the rules, as text that can follow any policy. */
static void suggestions_write(struct suggestions *suggestions, struct buffer *out)
{
    struct proposal *all = suggestions->proposals;
    if (suggestions->count == 0)
        return;
    qsort(all, suggestions->count, sizeof(*all), compare_proposals);
    buffer_append_string(out, "\n// Suggested from what the agent tried. Keep only what the task "
                              "needs.\n");
    for (size_t first = 0, end = 0; first < suggestions->count; first = end) {
        while (end < suggestions->count && compare_rules(&all[first], &all[end]) == 0)
            end++;
        if (first == 0 || compare_text(&all[first - 1].comment, &all[first].comment) != 0)
            buffer_printf(out, "\n// %s.\n", buffer_string(&all[first].comment));
        append_rule(out, &all[first], end - first);
    }
}

static int run(struct verb_call *call, struct error *err)
{
    AUTO(sources_done) struct sources sources = { 0 };
    AUTO(suggestions_done) struct suggestions suggestions = { 0 };
    AUTO_RECORD_READER struct record_reader reader =
        record_reader_for(suggestions_add, &suggestions);
    int r = choice_find_box(call, err) ?: sources_load(&sources, call->box.config_file, err) ?: record_source_choose(sources.config, &reader.source, err);
    if (r < 0)
        return r;
    if (!reader.source.has_denials)
        return error_set(err, -ENOENT, "`include` leaves denials out of %s", reader.source.path);
    suggestions = (struct suggestions){ .config = sources.config, .policy = sources.policy };
    credential_stores_find(sources.config, &suggestions.stores);
    r = record_reader_start(&reader, false, err) ?: record_reader_read_all(&reader, err);
    if (r < 0)
        return r;

    AUTO_BUFFER struct buffer rules = buffer_with_limit(POLICY_BYTES_MAX);
    suggestions_write(&suggestions, &rules);
    if (rules.len == 0)
        log_notice("nothing to suggest from the latest run");
    else if (!sources.config->policy.path)
        log_notice("%s names no `policy` file to put these rules in", call->box.config_file);
    r = file_write_all(STDOUT_FILENO, buffer_slice(&rules));
    return r < 0 ? error_system(err, r, "cannot write the rules") : 0;
}

const struct verb verb_policy_suggest = {
    .name = "policy suggest",
    .arguments = CHOICE_ARGUMENTS,
    .summary = "Print permits for what the latest run was denied by default",
    .details = CHOICE_DETAILS
    "\nEach rule names exactly what was refused. Read them, and add to the policy those\n"
    "that the task needs. A program stops at its first refusal, so a task can take\n"
    "several rounds. No file is changed, and nothing is suggested against a forbid or\n"
    "for a credential store.\n",
    .grammar = TAKES_BOX,
    .run = run,
};
