#include "unit.h"

#include "lib/base/memory.h"
#include "mcp/frame.h"
#include "mcp/uri.h"

#define CALL(members) "{\"id\":1,\"method\":\"tools/call\",\"params\":{" members "}}"

static int check(const char *text)
{
    struct error err;
    return json_text_check(slice_of_string(text), &err);
}

static void follows_the_grammar_of_json(void **state)
{
    (void)state;
    static const char *const valid[] = {
        "0",     "-0.0e-0", " [ ] ", "{\"\":{\"a\":[true,false,null]}}\r\n", "\"\\ud800\\/\x7f\"",
        "1E999",
    };
    static const char *const invalid[] = {
        "",       "01",      "1.",    ".5",       "+1",  "1e",    "-",          "[1,]",
        "[,1]",   "{\"a\"}", "{a:1}", "{\"a\":}", "nul", "NaN",   "\"\\x41\"",  "\"\\u12\"",
        "\"\t\"", "\"open",  "1 2",   "[1}",      "\f1", "/**/1", "{\"a\":1,}", "\"\\",
    };
    for (size_t i = 0; i < ARRAY_LEN(valid); i++)
        assert_int_equal(check(valid[i]), 0);
    for (size_t i = 0; i < ARRAY_LEN(invalid); i++)
        if (check(invalid[i]) != -EBADMSG)
            fail_msg("%s", invalid[i]);
}

static void limits_depth_and_values(void **state)
{
    (void)state;
    for (size_t depth = SCAN_DEPTH_MAX; depth <= SCAN_DEPTH_MAX + 1; depth++) {
        char text[2 * SCAN_DEPTH_MAX + 3] = "";
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        assert_int_equal(check(text), depth == SCAN_DEPTH_MAX ? 0 : -E2BIG);
    }
    struct json_reading reading = { .values_left = 5 };
    struct error err;
    AUTO_JSON json_t *json = NULL;
    assert_int_equal(json_text_read(slice_of_string("[1,2]"), &reading, &json, &err), 0);
    assert_int_equal(json_text_read(slice_of_string("[1,2]"), &reading, &json, &err), -E2BIG);
}

static void never_rounds_a_number_to_a_whole_one(void **state)
{
    (void)state;
    static const char text[] = "[9223372036854775807,-9223372036854775808,5.0,1e3,"
                               "9223372036854775808,5.00000000000000000001,1e-400,1e400]";
    struct error err;
    AUTO_JSON json_t *json = NULL;
    assert_int_equal(
        json_text_read(slice_of_string(text), &(struct json_reading){ 99, false }, &json, &err), 0);
    AUTO_FREE char *dumped = json_dumps(json, JSON_COMPACT);
    assert_string_equal(dumped,
                        "[9223372036854775807,-9223372036854775808,5.0,1000.0,0.5,0.5,0.5,0.5]");
}

static void mends_half_a_surrogate_pair_only_when_asked(void **state)
{
    (void)state;
    struct slice text = slice_of_string("\"\\ud83d\\ud83d\\ude00\\ude00\\ud83d\"");
    struct error err;
    AUTO_JSON json_t *json = NULL;
    assert_int_equal(json_text_read(text, &(struct json_reading){ 9, false }, &json, &err),
                     -EILSEQ);
    assert_int_equal(json_text_read(text, &(struct json_reading){ 9, true }, &json, &err), 0);
    assert_string_equal(json_string_value(json), "\ufffd\U0001f600\ufffd\ufffd");
}

static void refuses_what_a_server_might_read_differently(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "[]", "batch" },
        { "7", "not an object" },
        { "{}", "no string `method`" },
        { "{\"method\":7}", "no string `method`" },
        { "{\"method\":\"ping\\u0000x\"}", "no string `method`" },
        { "{\"method\":\"ping\",\"\\u006dethod\":\"x\"}", "duplicate key" },
        { "{\"method\":\"ping\",\"id\":0,\"result\":{}}", "both a request and a reply" },
        { "{\"method\":\"ping\",\"METHOD\":\"tools/call\"}", "`method` spelled in another case" },
        { "{\"method\":\"ping\",\"param\u017f\":{}}", "`params` spelled in another case" },
        { "{\"method\":\"ping\",\"x\":\"\xff\"}", "not UTF-8" },
        { "{\"method\":\"ping\",\"x\":\"\\udcc3\"}", "surrogate" },
        { "{\"method\":\"tools/list\",\"params\":{\"Cursor\":\"1\"}}", "`cursor` spelled" },
        { "{\"method\":\"prompts/get\",\"params\":[\"a\"]}", "`params.name`" },
        { "{\"method\":\"resources/read\",\"params\":{}}", "`params.uri`" },
        { "{\"method\":\"resources/read\",\"params\":{\"uri\":\"file:///a%00\"}}", "valid URI" },
        { CALL("\"name\":\"\""), "`params.name`" },
        { CALL("\"name\":\"a\\u0000b\""), "`params.name`" },
        { CALL("\"name\":\"a\",\"Arguments\":{}"), "`arguments` spelled" },
        { CALL("\"name\":\"a\",\"arguments\":{\"a\\u0000\":1}"), "key with a NUL" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_CLIENT_FRAME struct client_frame client = { 0 };
        struct error err = { 0 };
        if (client_frame_read(slice_of_string(cases[i][0]), &client, &err) == 0 ||
            !strstr(err.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], err.text);
    }
    AUTO_CLIENT_FRAME struct client_frame twin = { 0 };
    struct error err;
    const char *text = CALL("\"name\":\"a\",\"arguments\":{\"Name\":1}");
    assert_int_equal(client_frame_read(slice_of_string(text), &twin, &err), 0);
    assert_string_equal(twin.tool, "a");
}

static void tells_ids_apart_by_value_and_type(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "1", "1" },
        { "1.0", "1" },
        { "1e2", "100" },
        { "-0", "0" },
        { "9007199254740993", "9007199254740992" },
        { "\"1\"", "\"1" },
        { "\"\\u0031\"", "\"1" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *key = frame_key_of_id(slice_of_string(cases[i][0]));
        assert_string_equal(key, cases[i][1]);
    }
    assert_null(frame_key_of_id(slice_of_string("null")));
    assert_null(frame_key_of_id(slice_of_string("[1]")));
}

static void gives_a_uri_one_spelling(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "file:/etc/passwd", "file:///etc/passwd" },
        { "file:etc/passwd", "file:///etc/passwd" },
        { "file:///%65tc/passwd", "file:///etc/passwd" },
        { "file:///tmp/../etc/./passwd", "file:///etc/passwd" },
        { " FILE://LocalHost/../tmp/%2e%2E%2fetc//passwd\n", "file:///etc/passwd" },
        { "file:\\\\\\tmp\\..\\etc\\passwd", "file:///etc/passwd" },
        { "file:///a b/\u00e9%40%25%5c/", "file:///a%20b/%C3%A9@%25%5C/" },
        { "file:///a/.env#x?y", "file:///a/.env%23x%3Fy" },
        { "file:///a/.\t./b", "file:///a/.%09./b" },
        { "file://Host/a/..", "file://host/" },
        { "HTTPS://User@Example.COM:0443", "https://User@example.com/" },
        { "http:/\\[::A]:81\\a/%2e%2e/b//%7e%2f?x=/../%41#y", "http://[::a]:81/b//~%2F?x=/../A#y" },
        { "demo://Resource/a/../b/", "demo://Resource/b/" },
        { "demo://resource", "demo://resource" },
        { "demo:/.//a", "demo:/a" },
        { "URN:x:%41/../%%32e", "urn:x:A/../%252e" },
        { "plain", "plain" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *once = uri_canonicalize(cases[i][0]);
        assert_string_equal(once, cases[i][1]);
        AUTO_FREE char *twice = uri_canonicalize(once);
        assert_string_equal(twice, once);
    }
    assert_null(uri_canonicalize("http:://host/"));
    assert_null(uri_canonicalize("%66ile:///etc/passwd"));
    assert_null(uri_canonicalize("fi\tle:///etc/passwd"));
}

static void sends_a_uri_as_it_was_listed(void **state)
{
    (void)state;
    /* As given, as sent if that differs, as decided, and as also decided. */
    static const char *const cases[][4] = {
        { "file:///a/%5Bid%5D.tsx", NULL, "file:///a/[id].tsx", NULL },
        { "file:///%40types.txt", NULL, "file:///@types.txt", NULL },
        { "file:///a b/%7e\u00e9", NULL, "file:///a%20b/~%C3%A9", NULL },
        { "file:///a/.env#L1", NULL, "file:///a/.env", NULL },
        { "file:///a/%23L1", NULL, "file:///a/%23L1", NULL },
        { "file:///a/b/..%2F%5Bid].tsx?x", "file:///a/%5Bid].tsx?x", "file:///a/[id].tsx", NULL },
        { "file:///a/b#/../../etc", NULL, "file:///a/b", "file:///etc" },
        { "file:///a/.\t./b", "file:///a/.%09./b", "file:///a/.%09./b", NULL },
        { "demo://a/%5bid%5d#x", NULL, "demo://a/%5Bid%5D#x", NULL },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(uri_readings_done) struct uri_readings readings = { 0 };
        assert_true(uri_read(cases[i][0], &readings));
        assert_string_equal(readings.sent, cases[i][1] ?: cases[i][0]);
        assert_string_equal(readings.decided, cases[i][2]);
        assert_string_equal(readings.also_decided ?: "", cases[i][3] ?: "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_the_grammar_of_json),
        cmocka_unit_test(limits_depth_and_values),
        cmocka_unit_test(never_rounds_a_number_to_a_whole_one),
        cmocka_unit_test(mends_half_a_surrogate_pair_only_when_asked),
        cmocka_unit_test(refuses_what_a_server_might_read_differently),
        cmocka_unit_test(tells_ids_apart_by_value_and_type),
        cmocka_unit_test(gives_a_uri_one_spelling),
        cmocka_unit_test(sends_a_uri_as_it_was_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
