#include <errno.h>
#include <jansson.h>

#include "gateway/otlp/payload.h"
#include "gateway/otlp/retry_after.h"
#include "lib/base/memory.h"
#include "lib/json/scan.h"
#include "unit.h"

#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)
#define LOG(record) "{\"resourceLogs\":[{\"scopeLogs\":[{\"logRecords\":[" record "]}]}]}"

static const struct otlp_origin origin = { "mine", "0123" };

static int convert(enum otlp_signal signal, bool is_json, struct slice body, struct buffer *line)
{
    buffer_done(line);
    *line = buffer_with_limit(OTLP_LINE_BYTES_MAX);
    return payload_to_line(&(struct payload){ signal, is_json, false, body }, &origin, line);
}

static void assert_contains(const struct buffer *line, const char *part)
{
    if (!strstr(buffer_string(line), part))
        fail_msg("%s is not in %s", part, buffer_string(line));
}

static void assert_is_one_line(const struct buffer *line)
{
    assert_int_equal(strcspn(buffer_string(line), "\r\n"), line->len - 1);
    struct scanner scanner = { .rest = buffer_slice(line) };
    scan_value(&scanner);
    assert_true(scan_finished(&scanner));
}

static void respells_values_in_one_way(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { LOG("{\"time_unix_nano\":18446744073709551615}"),
          "\"timeUnixNano\":\"18446744073709551615\"" },
        { LOG("{\"body\":{\"intValue\":\"-9223372036854775808\"}}"), "\"-9223372036854775808\"" },
        { LOG("{\"body\":{\"intValue\":1e3}}"), "{\"intValue\":\"1000\"}" },
        { LOG("{\"body\":{\"doubleValue\":0.1}}"), "{\"doubleValue\":0.1}" },
        { LOG("{\"body\":{\"doubleValue\":0.30000000000000004}}"), ":0.30000000000000004}" },
        { LOG("{\"body\":{\"doubleValue\":\"-Infinity\"}}"), ":\"-Infinity\"}" },
        { LOG("{\"body\":{\"doubleValue\":\"NaN\"}}"), ":\"NaN\"}" },
        { LOG("{\"body\":{\"boolValue\":false}}"), "{\"boolValue\":false}" },
        { LOG("{\"body\":{\"bytesValue\":\"-_8\"}}"), "{\"bytesValue\":\"+/8=\"}" },
        { LOG("{\"body\":{\"bytesValue\":\"\\/w==\"}}"), "{\"bytesValue\":\"/w==\"}" },
        { LOG("{\"body\":{\"stringValue\":\"\\ud83d\\ude00\\ud83d\"}}"), "\"😀\xef\xbf\xbd\"" },
        { LOG("{\"body\":{\"stringValue\":\"\\u0000\\u001b\\n\xff\"}}"),
          "\"\\u0000\\u001b\\n\\\\xff\"" },
        { LOG("{\"body\":{\"intValue\":1,\"stringValue\":\"a\"}}"), ":{\"stringValue\":\"a\"}" },
        { LOG("{\"spanId\":\"ABCDEF0123456789\"}"), "\"spanId\":\"abcdef0123456789\"" },
        { LOG("{\"severityNumber\":-1}"), "\"severityNumber\":-1," },
        { LOG("{\"body\":null,\"later\":[{\"a\":[1.5e-3,true]}]}"), "[{\"attributes\":[]}]" },
        { "\xef\xbb\xbf\r\n{ \"resource\\u004cogs\" : [ { } ] }\r\n", "\"scopeLogs\":[]" },
    };
    AUTO_BUFFER struct buffer line = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(convert(OTLP_LOGS, true, slice_of_string(cases[i][0]), &line), 0);
        assert_contains(&line, cases[i][1]);
    }
}

static void refuses_malformed_json(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "[]",
        "{}{}",
        "{\"a\":1,}",
        "{,\"a\":1}",
        "{\"a\":[1,]}",
        "{\"a\":[1 2]}",
        "{\"a\":[1}}",
        "{\"a\":01}",
        "{\"a\":1.}",
        "{\"a\":\"\n\"}",
        "{\"a\":\"\\x\"}",
        "{\"a\":\"\\u12g4\"}",
        "{\"resourceLogs\":{}}",
        LOG("{\"traceId\":\"abcd\"}"),
        LOG("{\"spanId\":\"zzzzzzzzzzzzzzzz\"}"),
        LOG("{\"flags\":4294967296}"),
        LOG("{\"flags\":-1}"),
        LOG("{\"flags\":1.5}"),
        LOG("{\"flags\":\"\"}"),
        LOG("{\"timeUnixNano\":\"18446744073709551616\"}"),
        LOG("{\"body\":{\"intValue\":\"9223372036854775808\"}}"),
        LOG("{\"body\":{\"bytesValue\":\"a\"}}"),
        LOG("{\"body\":{\"boolValue\":1}}"),
        LOG("{\"severityText\":5}"),
    };
    AUTO_BUFFER struct buffer line = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (convert(OTLP_LOGS, true, slice_of_string(cases[i]), &line) != -EBADMSG)
            fail_msg("accepted %s", cases[i]);
}

static void refuses_malformed_protobuf(void **state)
{
    (void)state;
    const struct slice cases[] = {
        BYTES("\x0a"),         BYTES("\x0a\x05\x00"),
        BYTES("\x08\x01"),     BYTES("\x00\x00"),
        BYTES("\x7b"),         BYTES("\x78\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
        BYTES("\x0a\x01\x0a"), BYTES("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
    };
    AUTO_BUFFER struct buffer line = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(convert(OTLP_LOGS, false, cases[i], &line), -EBADMSG);
    assert_int_equal(convert(OTLP_LOGS, false, BYTES("\x78\x01"), &line), 0);
    assert_int_equal(line.len, 0);
}

static void reads_numbers_packed_or_not(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer line = { 0 };
    /* An exponential histogram's buckets: a count, the offset, then two counts packed. */
    assert_int_equal(convert(OTLP_METRICS, false,
                             BYTES("\x0a\x12\x12\x10\x12\x0e\x52\x0c\x0a\x0a\x42\x08"
                                   "\x10\x07\x08\x03\x12\x02\x08\x09"),
                             &line),
                     0);
    assert_contains(&line, "{\"offset\":-2,\"bucketCounts\":[\"7\",\"8\",\"9\"]}");
}

static void no_spelling_forges_a_key_or_a_scope(void **state)
{
    (void)state;
    static const char *const cases[] = {
        LOG("{\"attributes\":[{\"key\":\"strands.box.forged\"}]}"),
        LOG("{\"attributes\":[{\"key\":\"strands\\u002ebox.forged\"}]}"),
        LOG("{\"attributes\":[{\"key\":\"plain\",\"key\":\"strands.box.forged\"}]}"),
        LOG("{\"attributes\":[{\"key\":\"strands.box.forged\",\"k\\u0065y\":\"plain\"}]}"),
        LOG("{\"attributes\":[],\"attributes\":[{\"key\":\"strands.box.forged\"}]}"),
        LOG("{\"Attributes\":[{\"key\":\"strands.box.forged\"}]}"),
        ("{\"resourceLogs\":[{\"resource\":{},\"resource\":{\"attributes\":[{\"key\":"
         "\"strands.box.forged\"}]}}]}"),
    };
    AUTO_BUFFER struct buffer line = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(convert(OTLP_LOGS, true, slice_of_string(cases[i]), &line), 0);
        assert_null(strstr(buffer_string(&line), "forged"));
        assert_contains(&line, "\"strands.box.source\",\"value\":{\"stringValue\":\"agent\"}");
    }
    assert_int_equal(convert(OTLP_LOGS, true,
                             BYTES("{\"resourceLogs\":[{\"scopeLogs\":[{\"scope\":{\"name\":\"a\","
                                   "\"name\":\"strands-box.policy\"},\"logRecords\":[{"
                                   "\"attributes\":[{\"key\":\"strands.boxer\"}]}]}]}]}"),
                             &line),
                     0);
    assert_contains(&line, "\"scope\":{\"name\":\"agent-claimed:strands-box.policy\"}");
    assert_contains(&line, "strands.boxer");
}

static void repeat(struct buffer *out, const char *text, size_t count)
{
    while (count-- > 0)
        buffer_append_string(out, text);
}

static void limits_resources(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer line = { 0 };
    AUTO_BUFFER struct buffer body = buffer_with_limit(MIB);
    for (size_t i = 0; i < OTLP_RESOURCES_MAX; i++)
        buffer_append(&body, "\x0a\x00", 2);
    assert_int_equal(convert(OTLP_LOGS, false, buffer_slice(&body), &line), 0);
    buffer_append(&body, "\x0a\x00", 2);
    assert_int_equal(convert(OTLP_LOGS, false, buffer_slice(&body), &line), -E2BIG);
}

static int convert_nested(const char *key, size_t depth)
{
    AUTO_BUFFER struct buffer line = { 0 };
    AUTO_BUFFER struct buffer value = buffer_with_limit(OTLP_PAYLOAD_BYTES_MAX);
    repeat(&value, "{\"arrayValue\":{\"values\":[", depth);
    repeat(&value, "]}}", depth);
    AUTO_FREE char *body = string_format(LOG("{\"%s\":%s}"), key, buffer_string(&value));
    int r = convert(OTLP_LOGS, true, slice_of_string(body), &line);
    if (r == 0)
        assert_is_one_line(&line);
    return r;
}

static void limits_depth(void **state)
{
    (void)state;
    assert_int_equal(convert_nested("body", (OTLP_DEPTH_MAX - 4) / 2), 0);
    assert_int_equal(convert_nested("body", (OTLP_DEPTH_MAX - 4) / 2 + 1), -EBADMSG);
    assert_int_equal(convert_nested("unknown", 10), 0);
    assert_int_equal(convert_nested("unknown", 100000), -EBADMSG);
}

/* Whatever the damage, what is accepted is one line of JSON that an exporter can encode. */
static void damaged_input_never_gives_a_bad_line(void **state)
{
    (void)state;
    struct slice json = BYTES(
        LOG("{\"timeUnixNano\":\"1\",\"spanId\":\"0123456789abcdef\",\"attributes\":[{\"key\":"
            "\"k\\n\",\"value\":{\"kvlistValue\":{\"values\":[{\"key\":\"é\",\"value\":{"
            "\"doubleValue\":1.5}},{\"value\":{\"bytesValue\":\"AQI=\"}}]}}}]}"));
    AUTO_BUFFER struct buffer protobuf = buffer_with_limit(MIB);
    assert_int_equal(otlp_json_to_protobuf(OTLP_LOGS, json, &protobuf), 0);

    AUTO_BUFFER struct buffer line = { 0 };
    unsigned seed = 1, accepted = 0;
    for (int round = 0; round < 20000; round++) {
        struct slice sound = round % 2 ? json : buffer_slice(&protobuf);
        AUTO_FREE uint8_t *damaged = memcpy(memory_zeroed(sound.len, 1), sound.ptr, sound.len);
        for (int i = 0; i <= round % 3; i++)
            damaged[(size_t)rand_r(&seed) % sound.len] = (uint8_t)rand_r(&seed);
        if (convert(OTLP_LOGS, round % 2, slice_of(damaged, sound.len), &line) < 0 || !line.len)
            continue;
        accepted++;
        json_t *parsed =
            json_loads(buffer_string(&line),
                       JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, NULL);
        assert_non_null(parsed);
        json_decref(parsed);
        assert_is_one_line(&line);
        AUTO_BUFFER struct buffer again = buffer_with_limit(MIB);
        assert_int_equal(otlp_json_to_protobuf(OTLP_LOGS, buffer_slice(&line), &again), 0);
    }
    assert_true(accepted > 1000);
}

static void reads_retry_after(void **state)
{
    (void)state;
    static const struct {
        const char *value;
        int64_t wait_ms;
    } cases[] = {
        { "2", 2000 },
        { "99999999999999999999999", RETRY_AFTER_SECONDS_MAX * INT64_C(1000) },
        { "Thu, 01 Jan 1970 00:02:00 GMT", 20000 },
        { "Thu, 01 Jan 1970 00:01:00 GMT", 0 },
        { "-1", 0 },
        { "soon", 0 },
        { "", 0 },
        { NULL, 0 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_int_equal(retry_after_ms(cases[i].value, 100), cases[i].wait_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(respells_values_in_one_way),
        cmocka_unit_test(refuses_malformed_json),
        cmocka_unit_test(refuses_malformed_protobuf),
        cmocka_unit_test(reads_numbers_packed_or_not),
        cmocka_unit_test(no_spelling_forges_a_key_or_a_scope),
        cmocka_unit_test(limits_resources),
        cmocka_unit_test(limits_depth),
        cmocka_unit_test(reads_retry_after),
        cmocka_unit_test(damaged_input_never_gives_a_bad_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
