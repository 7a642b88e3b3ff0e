#include "cli/log/line.h"
#include "lib/base/memory.h"
#include "unit.h"

#define RUN "5f0c1d7e9a2b4c6d8e0f1a3b5c7d9e1f"
#define TEXT(key, value) "{\"key\":\"" key "\",\"value\":{\"stringValue\":\"" value "\"}}"
#define RESOURCE(source, name)                                          \
    "\"resource\":{\"attributes\":[" TEXT(KEY_SOURCE, source) "," TEXT( \
        KEY_BOX_NAME, name) "," TEXT(KEY_RUN_ID, RUN) "]}"
#define RECORD                                                                                  \
    "{\"timeUnixNano\":\"17\",\"attributes\":[" TEXT(POLICY_KEY("verdict"), "permit") "," TEXT( \
        POLICY_KEY("resource"),                                                                 \
        "a\\n\\u00e9") ",{\"key\":\"server.port\",\"value\":{\"intValue\":443}}]}"
#define LINE(source, name, scope)                                                                 \
    "{\"resourceLogs\":[{" RESOURCE(source, name) ",\"scopeLogs\":[{\"scope\":{\"name\":\"" scope \
                                                  "\"},\"logRecords\":[" RECORD "," RECORD        \
                                                  "]}]}]}"

static void check_and_count(void *count, const struct logged_decision *decision)
{
    assert_int_equal(decision->time_ns, 17);
    assert_true(decision->is_permit);
    assert_string_equal(decision->resource, "a\né");
    assert_string_equal(decision->port, "443");
    assert_string_equal(decision->rule, "");
    ++*(int *)count;
}

static void reads_only_this_boxs_own_decisions(void **state)
{
    (void)state;
    static const struct {
        const char *line, *box_name;
        int count;
    } cases[] = {
        { LINE("box", "a", SCOPE_POLICY), "a", 2 },
        { "\xef\xbb\xbf" LINE("box", "a", SCOPE_POLICY) "\r", "a", 2 },
        { LINE("box", "b", SCOPE_POLICY), NULL, 2 },
        { LINE("box", "b", SCOPE_POLICY), "a", 0 },
        { LINE("agent", "a", SCOPE_POLICY), "a", 0 },
        { LINE("box", "a", SCOPE_CONTROL), "a", 0 },
        { "{\"resourceSpans\":[]}", "a", 0 },
        { "", "a", 0 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int count = 0;
        assert_true(line_read_decisions(slice_of_string(cases[i].line), cases[i].box_name,
                                        check_and_count, &count));
        assert_int_equal(count, cases[i].count);
    }
}

static void a_line_torn_at_any_byte_yields_nothing(void **state)
{
    (void)state;
    static const char line[] = LINE("box", "a", SCOPE_POLICY);
    size_t head_len = strlen("{\"resourceLogs\":[{" RESOURCE("box", "a"));
    for (size_t len = 1; len < strlen(line); len++) {
        AUTO_FREE void *torn = memcpy(memory_zeroed(len, 1), line, len);
        int count = 0;
        assert_false(line_read_decisions(slice_of(torn, len), NULL, check_and_count, &count));
        assert_int_equal(count, 0);
        char run_id[RUN_ID_DIGITS + 1] = "";
        assert_int_equal(line_read_run_id(slice_of(torn, len), "a", run_id), len >= head_len);
        assert_string_equal(run_id, len >= head_len ? RUN : "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_only_this_boxs_own_decisions),
        cmocka_unit_test(a_line_torn_at_any_byte_yields_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
