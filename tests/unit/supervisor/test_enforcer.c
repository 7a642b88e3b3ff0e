#include <jansson.h>

#include "unit.h"

#include "mcp/arguments.h"
#include "mcp/tool_types.h"
#include "policy/catalog.h"
#include "policy/codec.h"
#include "policy/policy.h"
#include "supervisor/decide/enforcer.h"

#define DENIED "policy denied this operation"
#define DEFAULT_DENY " [default-deny]: No permit policy matched this request."
#define ADVICE(words) " To allow it, ask your user to run `box allow " words "`."
#define FAULT " because the request could not be evaluated."
#define PERMIT_CALLS "permit(action == Box::Action::\"mcp:call\");"
#define FORBID_SEARCH "forbid(action == wiki::Action::\"search\") "

static struct policy *policy;
static struct enforcer *enforcer;
static struct buffer denial = { .max_len = DENIAL_TEXT_MAX };
static struct error err;

static int unload(void **state)
{
    (void)state;
    enforcer_free(take_ptr(&enforcer));
    policy_free(take_ptr(&policy));
    buffer_done(&denial);
    return 0;
}

static void load_with(const char *text, struct enforcer_options options)
{
    unload(NULL);
    AUTO_STRINGS struct strings servers = { 0 }, warnings = { 0 };
    strings_split(&servers, "wiki other", ' ');
    struct policy_source source = { .path = "p",
                                    .text = slice_of_string(text),
                                    .mcp_servers = &servers };
    if (policy_load(&source, &warnings, &policy, &err) < 0)
        fail_msg("%s", err.text);
    options.policy = policy;
    assert_int_equal(enforcer_new(&options, &enforcer, &err), 0);
}

static void load(const char *text)
{
    load_with(text, (struct enforcer_options){ 0 });
}

/* These return the denial, or "permit". */
static const char *ask(struct question question)
{
    denial = (struct buffer){ denial.data, 0, denial.capacity, DENIAL_TEXT_MAX, false };
    bool permits = enforcer_decide(enforcer, &question, &denial) == VERDICT_PERMIT;
    assert_int_equal(permits, denial.len == 0);
    return permits ? "permit" : buffer_string(&denial);
}

static const char *read_file(const char *path)
{
    return ask(
        (struct question){ .request = { ACTION_FS_READ, .fs = { path, FS_READ_CONTENT, NULL } } });
}

/* search({ query: String, limit?: Long or null, tags?: Set<String>, page?: Long or String }) */
static struct catalog *catalog_with(const char *tool)
{
    AUTO_LISTING struct listing listing = { 0 };
    listing.tools = json_pack(
        "{s:{s:[s], s:{s:{s:s}, s:{s:[s,s]}, s:{s:s, s:{s:s}}, s:{s:[s,s]}}}}", tool, "required",
        "query", "properties", "query", "type", "string", "limit", "type", "integer", "null",
        "tags", "type", "array", "items", "type", "string", "page", "type", "integer", "string");
    AUTO_BUFFER struct buffer bytes = buffer_with_limit(KIB);
    assert_int_equal(tool_types_build(&listing, &bytes, &err), 0);
    return catalog_read("wiki", buffer_slice(&bytes));
}

static const char *search_with(struct value arguments)
{
    AUTO_BUFFER struct buffer bytes = buffer_with_limit(KIB);
    value_encode(&bytes, arguments);
    struct mcp_input call = { "wiki", "tools/call", "search", .arguments = buffer_slice(&bytes) };
    return ask((struct question){ .request = { ACTION_MCP_CALL, .mcp = call } });
}

static const char *search(const char *json)
{
    AUTO_JSON json_t *arguments = json_loads(json, 0, NULL);
    assert_non_null(arguments);
    struct catalog *catalog = catalog_with("search");
    const char *answer = search_with(arguments_type(catalog->tools[0], arguments, &catalog->arena));
    catalog_free(catalog);
    return answer;
}

static int list_tools(const char *tool)
{
    return enforcer_set_catalog(enforcer, "wiki", catalog_with(tool), &err);
}

static void no_policy_denies(void **state)
{
    (void)state;
    load("");
    assert_string_equal(read_file("~/a"), DENIED " on '~/a'" DEFAULT_DENY ADVICE("~/a"));
    assert_string_equal(read_file(" "), DENIED DEFAULT_DENY ADVICE("' '"));
    struct request http = { ACTION_HTTP_REQUEST, .http = { "h", 443, "GET", .path = "/a" } };
    assert_string_equal(ask((struct question){ .request = http }),
                        DENIED " on 'h:443/a'" DEFAULT_DENY ADVICE("h:443"));
}

/* These are only decided. Nothing here has a network. */
static void only_logging_does_not_open_a_metadata_service(void **state)
{
    (void)state;
    load_with("", (struct enforcer_options){ .only_logs = true });
    const struct net_input closed[] = { { .host = "metadata.google.internal", .port = 80 },
                                        { .host = "a.test", .port = 80, .ip = "169.254.0.1" } };
    for (size_t i = 0; i < ARRAY_LEN(closed); i++) {
        const char *text =
            ask((struct question){ .request = { ACTION_NET_CONNECT, .net = closed[i] } });
        assert_true(strstr(text, DEFAULT_DENY) && !strstr(text, "box allow"));
    }
    struct net_input open = { .host = "a.test", .port = 80, .ip = "192.0.2.1" };
    assert_string_equal(ask((struct question){ .request = { ACTION_NET_CONNECT, .net = open } }),
                        "permit");
}

static void denial_names_every_forbid_in_file_order(void **state)
{
    (void)state;
    load("@id(\"k\\\\\\n\") @description(\"Say \\\"no\\\"\\u{202e}\") forbid(action == "
         "Box::Action::\"fs:read\");"
         "permit(); @description(\" \") forbid();"
         "@description(\"Stop!\") forbid(action == Box::Action::\"fs:read\") when { "
         "context.input.path == \"/b\" };");
    assert_string_equal(read_file("/a"), DENIED
                        " on '/a' [policy: k\\\\\\n]: Say \"no\"\\u{202e}; [policy: policy_2].");
    assert_non_null(strstr(read_file("/b"), "[policy: policy_2]; [policy: policy_3]: Stop!"));
    assert_int_equal(denial.data[denial.len - 1], '!');
}

static void denial_escapes_and_cuts_what_the_workload_chose(void **state)
{
    (void)state;
    load("");
    assert_string_equal(
        read_file("\\'\"\t\x1b\xff\u00e9e\u0301\u200b\u65e5"),
        DENIED " on '\\\\\\'\\\"\\t\\u{1b}\\xff\u00e9e\\u{301}\\u{200b}\u65e5'" DEFAULT_DENY ADVICE(
            "--last"));
    AUTO_FREE char *path = string_format("%1023s\n", "a");
    assert_non_null(strstr(read_file(path), " a...' [default-deny]"));
    path[1023] = 'b';
    assert_non_null(strstr(read_file(path), " ab' [default-deny]"));

    AUTO_FREE char *rule = string_format("@description(\"%4036s\u00e9\u00e9\") forbid();", "a");
    load(rule);
    assert_non_null(strstr(read_file("a"), " a..."));
    assert_int_equal(denial.len, 4092 + 3);
}

static void bytes_that_are_not_utf8_match_exactly(void **state)
{
    (void)state;
    load("permit(action == Box::Action::\"fs:read\") when { context.input.path like \"~/*.txt\" };"
         "forbid(action == Box::Action::\"fs:read\") when { context.input.path like "
         "\"*\\u{fffd}*\" };"
         "forbid(action == Box::Action::\"fs:read\") when temporal { count_within(1h,"
         "  Box::Action::\"fs:read\"::request{input.path: context.input.path}) > 1 };");
    assert_string_equal(read_file("~/\xff.txt"), "permit");
    assert_string_equal(read_file("~/\xfe.txt"), "permit");
    assert_non_null(strstr(read_file("~/\xff.txt"), "[policy: policy_2]"));
}

static void an_error_in_any_rule_denies(void **state)
{
    (void)state;
    load("permit(); permit(action == Box::Action::\"fs:read\")"
         " when { context.input.path == \"/a\" && 9223372036854775807 + 1 > 0 };");
    assert_string_equal(read_file("/a"), DENIED " on '/a'" FAULT);
    assert_string_equal(read_file("/b"), "permit");
}

static void an_overturned_permit_is_in_the_history(void **state)
{
    (void)state;
    load("permit(); forbid() when temporal { count_within(1h, Box::Action::\"fs:read\"::request{}) "
         "> 1 };");
    struct question question = { .request = { ACTION_FS_READ, .fs.path = "/a" },
                                 .overturn = { "gate", "no" } };
    assert_string_equal(ask(question), "no");
    assert_string_equal(ask(question), DENIED " on '/a' [policy: policy_1].");
    assert_false(enforcer_observes_outcomes(enforcer, ACTION_FS_READ));
}

static void a_tool_waits_for_its_catalog(void **state)
{
    (void)state;
    load(PERMIT_CALLS FORBID_SEARCH
         "when { context.input.query == \"no\" };"
         "forbid(action == other::Action::\"any\") when { context.input.unknown };");
    assert_true(enforcer_awaits_server(enforcer, "wiki"));
    assert_non_null(strstr(search("{}"), "on 'wiki/search' [policy-pending]"));
    assert_true(list_tools("serch") < 0);
    assert_non_null(strstr(err.text, "did you mean `wiki::Action::\"serch\"`?"));
    assert_non_null(strstr(search("{}"), "[policy-pending]"));

    assert_int_equal(list_tools("search"), 0);
    assert_false(enforcer_awaits_server(enforcer, "wiki"));
    assert_true(list_tools("find") < 0);
    assert_string_equal(search("{\"query\": \"yes\"}"), "permit");
    assert_non_null(strstr(search("{\"query\": \"no\"}"), "[policy: policy_1]"));

    assert_int_equal(enforcer_set_catalog(enforcer, "wiki", NULL, &err), 0);
    assert_non_null(strstr(search("{\"query\": \"yes\"}"), DEFAULT_DENY));
}

static void a_permit_on_a_tool_does_not_open_the_first_gate(void **state)
{
    (void)state;
    load("permit(action == wiki::Action::\"search\");");
    assert_int_equal(list_tools("search"), 0);
    assert_non_null(strstr(search("{}"), DEFAULT_DENY));
}

static void without_a_catalog_permits_wait_and_forbids_hold(void **state)
{
    (void)state;
    load("permit(action in [Box::Action::\"fs:read\", wiki::Action::\"search\"]);"
         "forbid(action in [Box::Action::\"fs:read\", other::Action::\"any\"])"
         " when { context.input.path == \"/b\" };");
    assert_non_null(strstr(read_file("/a"), DEFAULT_DENY));
    assert_int_equal(list_tools("search"), 0);
    assert_string_equal(read_file("/a"), "permit");
    assert_non_null(strstr(read_file("/b"), "[policy: policy_1]"));
}

static void only_an_argument_that_a_rule_needs_must_fit(void **state)
{
    static const char limit[] = "when { context.input has limit && context.input.limit > 5 }";
    static const char tags[] =
        "when { context.input has tags && context.input.tags.contains(\"a\") }";
    static const char page[] =
        "when { context.input has page.typeChoice1 && context.input.page.typeChoice1 == \"a\" }";
    static const char whole[] = "when { context.input == context.input && false }";
    static const char sum[] = "when temporal { sum_within(n, 1h, "
                              "wiki::Action::\"search\"::request{input.limit: n}) > 5 }";
    static const char join[] =
        "when temporal { formerly within 1h (wiki::Action::\"search\"::request{} && "
        "context.input.query == \"a\") }";
    static const struct {
        const char *condition, *arguments, *expected;
    } cases[] = {
        { limit, "{\"query\": 1.5, \"tags\": null, \"extra\": [], \"limit\": 5}", "permit" },
        { limit, "{\"limit\": null}", "permit" },
        { limit, "[]", "permit" },
        { limit, "{\"limit\": 6.0}", "[policy: " },
        { limit, "{\"limit\": 5.5}", FAULT },
        { limit, "{\"limit\": 1e30}", FAULT },
        { limit, "{\"limit\": \"6\"}", FAULT },
        { tags, "{\"tags\": [\"b\"]}", "permit" },
        { tags, "{\"tags\": [\"b\", \"a\", \"b\"]}", "[policy: " },
        { tags, "{\"tags\": [\"b\", [\"a\"]]}", FAULT },
        { tags, "{\"tags\": null}", FAULT },
        { page, "{\"page\": 1}", "permit" },
        { page, "{\"page\": \"a\"}", "[policy: " },
        { page, "{\"page\": true}", FAULT },
        { whole, "{\"query\": \"a\"}", "permit" },
        { whole, "{\"query\": \"a\", \"extra\": 1}", FAULT },
        { sum, "{\"limit\": 5, \"query\": 1}", "permit" },
        { sum, "{\"limit\": 6}", "[policy: " },
        { sum, "{\"limit\": 6.5}", FAULT },
        { join, "{\"query\": \"b\"}", "permit" },
        { join, "{\"query\": \"a\"}", "[policy: " },
        { join, "{\"query\": [\"a\"]}", FAULT },
        { join, "{}", FAULT },
        { "unless { context.input has query }", "{}", "[policy: " },
        { "unless { context.input has query }", "{\"query\": 1}", "permit" },
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = string_format(PERMIT_CALLS FORBID_SEARCH "%s;", cases[i].condition);
        load(text);
        assert_int_equal(list_tools("search"), 0);
        const char *answer = search(cases[i].arguments);
        if (!strstr(answer, cases[i].expected) || strstr(answer, DEFAULT_DENY))
            fail_msg("%s with %s: %s", cases[i].condition, cases[i].arguments, answer);
    }
}

static void a_value_of_another_type_than_the_catalogs_is_a_fault(void **state)
{
    (void)state;
    load(PERMIT_CALLS FORBID_SEARCH
         "when { context.input has limit && context.input.limit == 6 };");
    assert_int_equal(list_tools("search"), 0);
    struct field limit = { SLICE_INIT("limit"), value_of_number(VALUE_LONG, 5) };
    assert_string_equal(search_with(value_of_record(&limit, 1)), "permit");
    limit.value = value_of_bytes(VALUE_STRING, slice_of_string("6"));
    assert_non_null(strstr(search_with(value_of_record(&limit, 1)), FAULT));
    assert_non_null(strstr(search_with(NO_VALUE), FAULT));
}

static void quoted_text_matches_itself_and_nothing_else(void **state)
{
    static const char path[] = "a\"\\*\n\x1b\u202e\u00e9\") || true //x";
    (void)state;
    for (int is_pattern = 0; is_pattern < 2; is_pattern++) {
        AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
        buffer_printf(&text,
                      "permit(action == Box::Action::\"fs:read\") when { context.input.path %s \"",
                      is_pattern ? "like" : "==");
        bool (*quote)(struct buffer *, struct slice) =
            is_pattern ? literal_append_pattern_part : literal_append_string_part;
        assert_true(quote(&text, slice_of_string(path)));
        buffer_append_string(&text, "\" };");
        load(buffer_string(&text));
        assert_string_equal(read_file(path), "permit");
        assert_string_not_equal(read_file("a\"\\x\n\x1b\u202e\u00e9\") || true //x"), "permit");
        assert_false(quote(&text, slice_of_string("\xff")));
    }
}

static void schema_attributes_are_sorted(void **state)
{
    (void)state;
    for (size_t i = 0; i < FIXED_ACTION_COUNT; i++) {
        const struct type *input = schema_actions[i].context->attributes[0].type;
        for (size_t j = 1; j < input->attribute_count; j++)
            assert_true(name_compare(input->attributes[j - 1].name, input->attributes[j].name) < 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_policy_denies),
        cmocka_unit_test(only_logging_does_not_open_a_metadata_service),
        cmocka_unit_test(denial_names_every_forbid_in_file_order),
        cmocka_unit_test(denial_escapes_and_cuts_what_the_workload_chose),
        cmocka_unit_test(bytes_that_are_not_utf8_match_exactly),
        cmocka_unit_test(an_error_in_any_rule_denies),
        cmocka_unit_test(an_overturned_permit_is_in_the_history),
        cmocka_unit_test(a_tool_waits_for_its_catalog),
        cmocka_unit_test(a_permit_on_a_tool_does_not_open_the_first_gate),
        cmocka_unit_test(without_a_catalog_permits_wait_and_forbids_hold),
        cmocka_unit_test(only_an_argument_that_a_rule_needs_must_fit),
        cmocka_unit_test(a_value_of_another_type_than_the_catalogs_is_a_fault),
        cmocka_unit_test(quoted_text_matches_itself_and_nothing_else),
        cmocka_unit_test(schema_attributes_are_sorted),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}
