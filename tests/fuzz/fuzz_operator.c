/* A request as a running box tells it to `box watch`. It survives another trip, and the rule that
 * an answer of "always" adds is one permit that covers it, whatever text the workload chose. */
#include "cli/steer/permit.h"
#include "fuzz.h"
#include "policy/decide.h"
#include "supervisor/operator/protocol.h"

static void check_permit(const struct request *request, bool is_wide)
{
    static struct error err;
    AUTO_FREE char *text = permit_text(&(struct wanted_permit){ *request, is_wide, false, NULL });
    if (!text)
        return;
    struct policy_source source = { .path = "policy.dw",
                                    .text = slice_of_string(text),
                                    .skips_validation = true };
    AUTO_STRINGS struct strings warnings = { 0 };
    AUTO_POLICY struct policy *policy = NULL;
    REQUIRE(policy_load(&source, &warnings, &policy, &err) == 0);
    struct decision decision;
    policy_preview(policy, request, 0, &decision);
    REQUIRE(decision.cause != CAUSE_FORBIDDEN && decision.rule_count <= 1);
    /* The protocol also carries paths and hosts that are not canonical, and counts that are wrong.
     */
    REQUIRE(request->action != ACTION_MCP_CALL || decision.cause == CAUSE_PERMITTED);
    policy_preview(policy, &(struct request){ ACTION_FS_OTHER, .fs.path = "/" }, 0, &decision);
    REQUIRE(decision.cause == CAUSE_NO_MATCH);
}

void fuzz(struct slice input)
{
    struct message_reader reader = { .rest = input };
    struct request request, again;
    operator_get_request(&reader, &request);
    /* `box watch` shows a request even if the rest of its message is missing. */
    AUTO_FREE char *subject = request_subject(&request);
    if (reader.failed || input.len > OPERATOR_TEXT_MAX)
        return;

    AUTO_OUTPUT(first);
    AUTO_OUTPUT(second);
    operator_put_request(&first, &request);
    reader = (struct message_reader){ .rest = buffer_slice(&first) };
    operator_get_request(&reader, &again);
    operator_put_request(&second, &again);
    AUTO_FREE char *subject_again = request_subject(&again);
    REQUIRE(message_reader_finished(&reader) && same_content(&first, &second));
    REQUIRE(again.action == request.action && text_equal(subject, subject_again));
    check_permit(&request, false);
    check_permit(&request, true);
}
