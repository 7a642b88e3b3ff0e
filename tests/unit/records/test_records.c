#include <jansson.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "supervisor/records/attributes.h"
#include "supervisor/records/describe.h"
#include "supervisor/records/keys.h"
#include "supervisor/records/redact.h"
#include "unit.h"

#define PARENT "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"

static json_t *log_record, *span;

static void release_records(void)
{
    json_decref(take_ptr(&log_record));
    json_decref(take_ptr(&span));
}

static json_t *spell(const struct record *record,
                     void (*write)(const struct record *, uint64_t, struct buffer *))
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(RECORD_BYTES_MAX);
    write(record, 0, &text);
    json_t *parsed = json_loads(buffer_string(&text), JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(parsed);
    return parsed;
}

static void record_decision(struct decision_record decision)
{
    struct trace_ids ids;
    trace_ids_init(&ids);
    struct record record = {
        .trace = trace_join(&ids, decision.details ? decision.details->traceparent : NULL),
        .attributes = buffer_with_limit(RECORD_BYTES_MAX),
    };
    describe_decision(&decision, &record);
    release_records();
    log_record = spell(&record, record_write_log);
    span = spell(&record, record_write_span);
    buffer_done(&record.attributes);
}

static void record_denial(struct request request, struct record_details details)
{
    record_decision((struct decision_record){ &request, &details, .cause = CAUSE_NO_MATCH });
}

static const char *member(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "absent";
}

static json_t *value_of(const char *key)
{
    json_t *list = json_object_get(log_record, "attributes");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(member(json_array_get(list, i), "key"), key))
            return json_object_get(json_array_get(list, i), "value");
    return NULL;
}

static const char *text_of(const char *key)
{
    return member(value_of(key), "stringValue");
}

static const char *element_of(const char *key, size_t index)
{
    json_t *list = json_object_get(json_object_get(value_of(key), "arrayValue"), "values");
    return member(json_array_get(list, index), "stringValue");
}

static void names_each_actions_resource(void **state)
{
    (void)state;
    static const struct {
        struct request request;
        const char *action, *category, *resource;
    } cases[] = {
        { { ACTION_FS_MOVE, .fs = { .path = "~/a", .operation = FS_RENAME } },
          "fs:move",
          "fs",
          "~/a" },
        { { ACTION_NET_CONNECT, .net = { .host = "::1", .port = 80 } },
          "net:connect",
          "net",
          "[::1]:80" },
        { { ACTION_HTTP_REQUEST, .http = { "a.test", 443, "GET", .path = "/p?key=1" } },
          "http:request",
          "http",
          "a.test:443/p" },
        { { ACTION_HTTP_REQUEST, .http = { 0 } }, "http:request", "http", ":0" },
        { { ACTION_SHELL_EXEC, .shell = { .program = "rm" } }, "shell:exec", "shell", "rm" },
        { { ACTION_SHELL_SPAWN, .shell = { .program = "git", .program_path = "/usr/bin/git" } },
          "shell:spawn",
          "shell",
          "/usr/bin/git" },
        { { ACTION_MCP_CALL, .mcp = { "s", .method = "tools/list" } },
          "mcp:call",
          "mcp",
          "s/tools/list" },
        { { ACTION_MCP_CALL, .mcp = { "s", "prompts/get", .prompt = "p" } },
          "mcp:call",
          "mcp",
          "s/p" },
        { { ACTION_MCP_CALL, .mcp = { "s", "resources/read", .uri = "x://y?key=1" } },
          "mcp:call",
          "mcp",
          "s/x://y" },
        { { ACTION_MCP_TOOL, .mcp = { "9-s", .tool = "fs:read" } },
          "fs:read",
          "_9_s",
          "9-s/fs:read" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        record_denial(cases[i].request, (struct record_details){ 0 });
        assert_string_equal(text_of(POLICY_KEY("action")), cases[i].action);
        assert_string_equal(text_of(POLICY_KEY("category")), cases[i].category);
        assert_string_equal(text_of(POLICY_KEY("resource")), cases[i].resource);
    }
}

static void explains_each_cause(void **state)
{
    (void)state;
    static const struct {
        enum decision_cause cause;
        const char *gate, *severity, *rule, *reason, *description, *status;
    } cases[] = {
        { CAUSE_PERMITTED, NULL, "permit", "one", "absent", "why", "absent" },
        { CAUSE_FORBIDDEN, NULL, "deny", "one", "a forbid rule matched", "why", "absent" },
        { CAUSE_NO_MATCH, NULL, "deny", "<default-deny>", "no permit matched", "absent", "absent" },
        { CAUSE_FAULT, "egress", "deny", "enforcement:egress", "no route", "absent", "absent" },
        { CAUSE_FAULT, NULL, "deny", "<default-deny>",
          "the request could not be evaluated, so it was refused", "absent",
          "policy evaluation failed" },
    };
    struct request request = { ACTION_FS_READ, .fs = { .path = "/a", .operation = FS_ENUMERATE } };
    const char *rules[] = { "one", "two" };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        record_decision((struct decision_record){ &request, NULL, cases[i].cause, rules, 2, "why",
                                                  cases[i].gate, "no route", NULL, false });
        assert_string_equal(member(log_record, "severityText"), cases[i].severity);
        assert_string_equal(text_of(POLICY_KEY("verdict")), cases[i].severity);
        assert_string_equal(text_of(POLICY_KEY("rule")), cases[i].rule);
        assert_string_equal(text_of(POLICY_KEY("reason")), cases[i].reason);
        assert_string_equal(text_of(POLICY_KEY("description")), cases[i].description);
        assert_string_equal(member(json_object_get(span, "status"), "message"), cases[i].status);
    }
}

static void joins_only_a_valid_parent(void **state)
{
    (void)state;
    static const struct {
        const char *traceparent;
        int log_flags, span_flags;
    } cases[] = {
        { "00" PARENT "01", 1, 0x301 },
        { "00" PARENT "00", 1, 0x301 },
        { "00" PARENT "fe", 3, 0x303 },
        { "01" PARENT "01-more", 1, 0x301 },
        { "00" PARENT "01-more", 3, 3 },
        { "01" PARENT "01x", 3, 3 },
        { "ff" PARENT "01", 3, 3 },
        { "00" PARENT "0A", 3, 3 },
        { "00" PARENT, 3, 3 },
        { "00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01", 3, 3 },
        { "00-00000000000000000000000000000000-b7ad6b7169203331-01", 3, 3 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        record_denial((struct request){ 0 },
                      (struct record_details){ .traceparent = cases[i].traceparent });
        bool joins = cases[i].span_flags > 3;
        const char *parent = joins ? "b7ad6b7169203331" : "absent";
        assert_int_equal(json_integer_value(json_object_get(log_record, "flags")),
                         cases[i].log_flags);
        assert_int_equal(json_integer_value(json_object_get(span, "flags")), cases[i].span_flags);
        assert_string_equal(member(span, "parentSpanId"), parent);
        assert_string_equal(text_of("strands.box.trace.parent_span_id"), parent);
        assert_int_equal(text_equal(member(span, "traceId"), "0af7651916cd43dd8448eb211c80319c"),
                         joins);
        assert_string_equal(member(span, "spanId"), member(log_record, "spanId"));
    }
}

static void redacts_what_the_command_does_not_spell(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "typed", "typed" },
        { "secret", "<redacted>" },
        { "-v", "-v" },
        { "-vx", "<redacted>" },
        { "-1", "<redacted>" },
        { "-p=secret", "-p=<redacted>" },
        { "--dry-run", "--dry-run" },
        { "--token=secret", "--token=<redacted>" },
        { "--Token", "<redacted>" },
        { "---a", "<redacted>" },
        { "--abcdefghijklmnopqrstuvwxyzabcdef=1", "--abcdefghijklmnopqrstuvwxyzabcdef=<redacted>" },
        { "--abcdefghijklmnopqrstuvwxyzabcdefg", "<redacted>" },
    };
    char room[REDACTED_SIZE];
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(redact_argument(cases[i][0], "run 'typed' $X", room), cases[i][1]);
    assert_string_equal(redact_argument("typed", NULL, room), "<redacted>");
}

static void counts_the_arguments_past_the_limit(void **state)
{
    (void)state;
    AUTO_STRINGS struct strings words = { 0 };
    struct request request = { ACTION_SHELL_EXEC, .shell = { .program = "rm" } };
    for (int i = 0; i <= RECORDED_ARGUMENTS_MAX; i++)
        strings_add(&words, "-f");
    record_denial(request, (struct record_details){ .words = &words });
    assert_string_equal(element_of("process.command_args", 0), "rm");
    assert_string_equal(element_of("process.command_args", 64), "-f");
    assert_string_equal(element_of("process.command_args", 65), "absent");
    strings_add(&words, "-f");
    record_denial(request, (struct record_details){ .words = &words });
    assert_string_equal(element_of("process.command_args", 65), "1 more… (truncated)");
}

static const char *recorded_path(const char *unit, size_t count)
{
    AUTO_BUFFER struct buffer path = buffer_with_limit(MIB);
    while (count-- > 0)
        buffer_append_string(&path, unit);
    record_denial((struct request){ .fs = { .path = buffer_string(&path) } },
                  (struct record_details){ 0 });
    return text_of("file.path");
}

static void keeps_any_bytes_as_bounded_text(void **state)
{
    (void)state;
    assert_string_equal(recorded_path("\"\\\n\x1b\xe2\x80\xaeé\xc3", 1),
                        "\"\\\n\x1b\xe2\x80\xaeé\\xc3");
    assert_int_equal(strspn(recorded_path("a", 4096), "a"), 4096);
    static const char *const units[] = { "a", "é", "😀", "\xff", "\x01" };
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        const char *path = recorded_path(units[i], 4097);
        assert_in_range(strlen(path), ATTRIBUTE_BYTES_MAX - 3, ATTRIBUTE_BYTES_MAX);
        assert_string_equal(strstr(path, "…"), "… (truncated)");
        assert_int_equal(strchr(path, '\\') != NULL, i == 3);
    }
}

static void keeps_only_plain_request_ids(void **state)
{
    (void)state;
    record_denial((struct request){ 0 },
                  (struct record_details){ .request_id = "a-1_b.c:d/e", .jsonrpc_id = "a b" });
    assert_string_equal(text_of("strands.box.request.id"), "a-1_b.c:d/e");
    assert_string_equal(text_of("jsonrpc.request.id"), "absent");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_each_actions_resource),
        cmocka_unit_test(explains_each_cause),
        cmocka_unit_test(joins_only_a_valid_parent),
        cmocka_unit_test(redacts_what_the_command_does_not_spell),
        cmocka_unit_test(counts_the_arguments_past_the_limit),
        cmocka_unit_test(keeps_any_bytes_as_bounded_text),
        cmocka_unit_test(keeps_only_plain_request_ids),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    release_records();
    return failures;
}
