
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "supervisor/decide/held.h"
#include "supervisor/records/telemetry.h"

enum {
    WORD_BYTES_MAX = 512
};

/* Watchers are shown commands, changes, hosts and denials. */
static void record(struct enforcer *enforcer, const struct decision_record *record,
                   enum approval approval)
{
    telemetry_record_decision(enforcer->options.telemetry, record);
    bool is_permit = record->cause == CAUSE_PERMITTED;
    if (enforcer->feed.count == 0 ||
        (is_permit && !approval && record->request->action == ACTION_FS_READ))
        return;
    AUTO_BUFFER struct buffer body = buffer_with_limit(OPERATOR_MESSAGE_MAX);
    operator_put_request(&body, record->request);
    message_put_number(&body, is_permit || record->is_unenforced);
    message_put_number(&body, approval);
    operator_put_text(&body, is_permit                      ? ""
                             : record->gate                 ? record->gate
                             : record->rule_count > 0       ? record->rule_ids[0]
                             : record->cause == CAUSE_FAULT ? "<fault>"
                                                            : "<default-deny>");
    feed_publish(&enforcer->feed, NULL, OPERATOR_DECISION, &body);
}

void enforcer_record_refusal(struct enforcer *enforcer, const struct request *request,
                             const struct record_details *details, struct refusal refusal)
{
    record(enforcer,
           &(struct decision_record){ .request = request,
                                      .details = details,
                                      .gate = refusal.gate,
                                      .reason = refusal.reason },
           APPROVAL_UNASKED);
}

void tell_decision(struct enforcer *enforcer, const struct question *question,
                   const struct held_decision *held)
{
    AUTO_FREE const char **ids = memory_zeroed(held->rule_count + 1, sizeof(const char *));
    for (size_t i = 0; i < held->rule_count; i++)
        ids[i] = held->rules[i]->name;
    bool is_approved = approval_permits(held->approval);
    if (is_approved)
        ids[0] = "<approved>";
    const uint8_t *description = held->rule_count > 0 ? held->rules[0]->description.ptr : NULL;
    struct request request = request_of(question, held->is_of_tool);
    record(enforcer,
           &(struct decision_record){
               .request = &request,
               .details = &question->details,
               .cause = is_approved ? CAUSE_PERMITTED : held->cause,
               .rule_ids = ids,
               .rule_count = is_approved ? 1 : held->rule_count,
               .description = (const char *)description,
               .approval = approval_name(held->approval),
               .is_unenforced = held->is_unenforced,
           },
           held->approval);
}

static char *word_for_host(const char *host, int64_t port)
{
    return string_format(strchr(host, ':') ? "[%s]:%lld" : "%s:%lld", host, (long long)port);
}

static char *word_for(const struct request *request, const char **ret_option)
{
    const struct mcp_input *mcp = &request->mcp;
    *ret_option = "";
    switch (request->action) {
    case ACTION_FS_READ:
        return string_copy(request->fs.path);
    case ACTION_TCP_CONNECT:
        *ret_option = "--tcp ";
        return word_for_host(request->net.host, request->net.port);
    case ACTION_NET_CONNECT:
        return word_for_host(request->net.host, request->net.port);
    case ACTION_HTTP_REQUEST:
    case ACTION_WEBSOCKET_CONNECT:
        return word_for_host(request->http.host, request->http.port);
    case ACTION_SHELL_EXEC:
    case ACTION_SHELL_SPAWN:
        *ret_option = "--program ";
        return string_copy(request->action == ACTION_SHELL_EXEC ? request->shell.program
                                                                : request->shell.program_path);
    case ACTION_MCP_CALL:
        *ret_option = "--mcp ";
        return mcp->tool ? string_format("%s/%s", mcp->server, mcp->tool)
                         : string_copy(mcp->server);
    default:
        *ret_option = "--write ";
        return string_copy(request->fs.path);
    }
}

/* Someone will paste it into a shell, so it must read exactly as it runs. */
static bool can_be_quoted(const char *word)
{
    AUTO_BUFFER struct buffer escaped = buffer_with_limit(WORD_BYTES_MAX);
    text_append_escaped(&escaped, slice_of_string(word));
    return text_equal(buffer_string(&escaped), word) && word[0] && word[0] != '-' &&
           !strpbrk(word, "`'\\");
}

static void append_advice(struct buffer *denial, const struct request *request)
{
    const char *option;
    AUTO_FREE char *word = word_for(request, &option);
    buffer_append_string(denial, " To allow it, ask your user to run `box allow ");
    if (can_be_quoted(word)) {
        bool is_in_home = text_starts_with(word, "~/");
        buffer_printf(denial, "%s%s", option, is_in_home ? "~/" : "");
        text_append_shell_word(denial, &word[is_in_home ? strlen("~/") : 0]);
    } else {
        buffer_append_string(denial, "--last");
    }
    buffer_append_string(denial, "`.");
}

void tell_denial(const struct question *question, const struct held_decision *held, bool advises,
                 struct buffer *denial)
{
    struct request request = request_of(question, held->is_of_tool);
    denial_append(denial, &request,
                  &(struct decision){
                      .cause = held->cause, .rules = held->rules, .rule_count = held->rule_count });
    if (held->approval == APPROVAL_DENIED)
        buffer_append_string(denial, " Your user was asked, and said no.");
    else if (held->cause == CAUSE_NO_MATCH && advises &&
             (!question->overturn.gate || question->overturn_is_for_now))
        append_advice(denial, &request);
}
