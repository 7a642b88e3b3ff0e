/* Decisions that one rule must not take out of another's hands. */
#include "policy/decide.h"
#include "unit.h"

#define HTTP "Box::Action::\"http:request\""
#define CONNECT "Box::Action::\"net:connect\""
#define TCP "Box::Action::\"tcp:connect\""
#define READ "Box::Action::\"fs:read\""
#define SPENT "temporal { count_within(1h, " HTTP "::request{}) >= 0 }"
#define ON_ADMIN "(action == " HTTP ") when { context.input.path == \"/admin\" };"

static struct policy *load(const char *text)
{
    struct policy_source source = { .text = slice_of_string(text), .skips_validation = true };
    struct policy *policy;
    struct error err;
    if (policy_load(&source, NULL, &policy, &err) < 0)
        fail_msg("%s", err.text);
    return policy;
}

static struct request request_for(enum action action, const char *path)
{
    if (!action_has_url(action))
        return (struct request){ action, .net = { .host = "a.test", .port = 443 } };
    return (struct request){ action, .http = { "a.test", 443, "GET", path, 0, true } };
}

static void a_forbid_that_asks_hides_no_other(void **state)
{
    (void)state;
    static const struct {
        const char *first_rule;
        enum action action;
        const char *path, *expected;
    } cases[] = {
        { "forbid" ON_ADMIN, ACTION_HTTP_REQUEST, "//admin", "first asks" },
        { "forbid" ON_ADMIN, ACTION_HTTP_REQUEST, "//other", "asks" },
        { "@ask forbid" ON_ADMIN, ACTION_HTTP_REQUEST, "//admin;x", "first asks" },
        { "forbid" ON_ADMIN, ACTION_WEBSOCKET_CONNECT, "/admin", "first asks" },
        { "forbid" ON_ADMIN, ACTION_WEBSOCKET_CONNECT, "/other", "asks" },
        { "forbid(action == " CONNECT ");", ACTION_TCP_CONNECT, NULL, "first asks" },
        { "forbid" ON_ADMIN, ACTION_TCP_CONNECT, NULL, "asks" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text =
            string_format("@id(\"first\") %s @id(\"asks\") @ask forbid(action); permit(action);",
                          cases[i].first_rule);
        AUTO_POLICY struct policy *policy = load(text);
        struct request request = request_for(cases[i].action, cases[i].path);
        struct decision decision;
        policy_preview(policy, &request, 0, &decision);
        AUTO_STRINGS struct strings names = { 0 };
        for (size_t j = 0; j < decision.rule_count; j++)
            strings_add(&names, decision.rules[j]->name);
        AUTO_FREE char *joined = strings_join(&names, " ");
        assert_int_equal(decision.cause, CAUSE_FORBIDDEN);
        assert_string_equal(joined, cases[i].expected);
    }
}

static void a_budget_keeps_only_its_own_requests_going(void **state)
{
    (void)state;
    static const struct {
        const char *conditions;
        enum decision_cause expected;
    } cases[] = {
        { "unless " SPENT, CAUSE_PERMITTED },
        { "when { context.input.host == \"a.test\" } unless " SPENT, CAUSE_PERMITTED },
        { "when { context.input.host == \"b.test\" } unless " SPENT, CAUSE_NO_MATCH },
        { "when { !" SPENT " && context.input.host == \"a.test\" }", CAUSE_PERMITTED },
        { "when { !" SPENT " && context.input.host == \"b.test\" }", CAUSE_NO_MATCH },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = string_format("permit(action == " HTTP ") %s;", cases[i].conditions);
        AUTO_POLICY struct policy *policy = load(text);
        struct request request = request_for(ACTION_HTTP_REQUEST, "/");
        struct decision decision;
        policy_preview_under_way(policy, &request, 0, &decision);
        assert_int_equal(decision.cause, cases[i].expected);
    }
}

static void a_pattern_on_the_request_itself_holds_in_every_review(void **state)
{
    (void)state;
    static const struct {
        const char *named;
        enum action action;
    } cases[] = { { HTTP, ACTION_HTTP_REQUEST },
                  { HTTP, ACTION_WEBSOCKET_CONNECT },
                  { CONNECT, ACTION_NET_CONNECT },
                  { CONNECT, ACTION_TCP_CONNECT },
                  { TCP, ACTION_TCP_CONNECT } };
    static typeof(policy_decide) *const ways[] = { policy_preview, policy_preview_under_way,
                                                   policy_decide };
    for (size_t i = 0; i < 2 * ARRAY_LEN(cases); i++) {
        bool applies = i % 2;
        AUTO_FREE char *text = string_format(
            "permit(action); permit(action == " TCP "); forbid(action == %s) when temporal {"
            "%s::request{ input.host: \"%s\" } && !formerly within 1h " READ "::response{} };",
            cases[i / 2].named, cases[i / 2].named, applies ? "a.test" : "b.test");
        AUTO_POLICY struct policy *policy = load(text);
        struct request request = request_for(cases[i / 2].action, "/");
        for (size_t way = 0; way < ARRAY_LEN(ways); way++) {
            struct decision decision;
            ways[way](policy, &request, 0, &decision);
            assert_int_equal(decision.cause, applies ? CAUSE_FORBIDDEN : CAUSE_PERMITTED);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forbid_that_asks_hides_no_other),
        cmocka_unit_test(a_budget_keeps_only_its_own_requests_going),
        cmocka_unit_test(a_pattern_on_the_request_itself_holds_in_every_review),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
