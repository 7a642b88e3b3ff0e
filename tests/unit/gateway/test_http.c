#include "unit.h"

#include <errno.h>

#include "gateway/proxy/http_body.h"
#include "lib/base/memory.h"
#include "lib/http/event_stream.h"

#define BYTES(literal)                                  \
    {                                                   \
        (const uint8_t *)(literal), sizeof(literal) - 1 \
    }
#define GET "GET / HTTP/1.1\r\nHost: a\r\n"

static const char *request_problem(struct slice text)
{
    size_t scanned = 0;
    int len = http_head_measure(text, &scanned);
    if (len <= 0)
        return "no head";
    AUTO_HTTP_HEAD struct http_head head = { 0 };
    struct http_body body;
    return http_request_parse(slice_of(text.ptr, (size_t)len), &head)
               ?: http_request_body(&head, &body);
}

static void refuses_ambiguous_requests(void **state)
{
    (void)state;
    static const struct slice cases[] = {
        BYTES(GET "Content-Length: 1\r\nContent-Length: 1\r\n\r\n"),
        BYTES(GET "Content-Length: 1, 1\r\n\r\n"),
        BYTES(GET "Content-Length: +1\r\n\r\n"),
        BYTES(GET "Content-Length: 0x1\r\n\r\n"),
        BYTES(GET "Content-Length:\r\n\r\n"),
        BYTES(GET "Content-Length: 18446744073709551617\r\n\r\n"),
        BYTES(GET "Content-Length : 1\r\n\r\n"),
        BYTES(GET "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"),
        BYTES(GET "Transfer-Encoding: gzip, chunked\r\n\r\n"),
        BYTES(GET "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"),
        BYTES(GET "Transfer-Encoding: identity\r\n\r\n"),
        BYTES(GET "Transfer-Encoding:\x0b"
                  "chunked\r\n\r\n"),
        BYTES(GET "Transfer-Encoding:\r\n chunked\r\n\r\n"),
        BYTES(GET " Transfer-Encoding: chunked\r\n\r\n"),
        BYTES(GET "A: b\nTransfer-Encoding: chunked\r\n\r\n"),
        BYTES(GET "A: b\rTransfer-Encoding: chunked\r\n\r\n"),
        BYTES(GET "A: b\0c\r\n\r\n"),
        BYTES(GET ": b\r\n\r\n"),
        BYTES(GET "\n"),
        BYTES("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"),
        BYTES("get / HTTP/1.1\r\n\r\n"),
        BYTES("GET  / HTTP/1.1\r\n\r\n"),
        BYTES("GET /a b HTTP/1.1\r\n\r\n"),
        BYTES("GET /a\tb HTTP/1.1\r\n\r\n"),
        BYTES("GET / HTTP/1.1 \r\n\r\n"),
        BYTES("GET /\r\n\r\n"),
        BYTES("PRI * HTTP/2.0\r\n\r\n"),
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (!request_problem(cases[i]))
            fail_msg("accepted: %s", cases[i].ptr);
}

static void accepts_what_clients_send(void **state)
{
    (void)state;
    static const char *const cases[] = {
        GET "\r\n",
        "\r\n" GET "\r\n",
        GET "content-length:007\r\nEmpty:\r\nName: caf\xc3\xa9\tx\r\n\r\n",
        GET "transfer-encoding: \tChunked \r\n\r\n",
        "M-SEARCH * HTTP/1.0\r\n\r\n",
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_null(request_problem(slice_of_string(cases[i])));
}

static void finds_the_end_of_a_head_that_arrives_byte_by_byte(void **state)
{
    (void)state;
    static const char text[] = GET "\r\n";
    size_t scanned = 0;
    for (size_t len = 0; len < strlen(text); len++)
        assert_int_equal(http_head_measure(slice_of(text, len), &scanned), 0);
    assert_int_equal(http_head_measure(slice_of_string(GET "\r\nmore"), &scanned), strlen(text));
}

static void limits_a_head(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer text = buffer_with_limit(MIB);
    for (int extra = 0; extra < 2; extra++) {
        buffer_truncate(&text, 0);
        buffer_printf(&text, GET "A: %0*d\r\n\r\n", HTTP_HEAD_MAX - (int)strlen(GET) - 7 + extra,
                      0);
        size_t scanned = 0;
        assert_int_equal(http_head_measure(buffer_slice(&text), &scanned),
                         extra ? -E2BIG : HTTP_HEAD_MAX);

        buffer_truncate(&text, 0);
        buffer_append_string(&text, GET);
        for (int i = 1; i < HTTP_HEADERS_MAX + extra; i++)
            buffer_append_string(&text, "A: b\r\n");
        buffer_append_string(&text, "\r\n");
        assert_int_equal(request_problem(buffer_slice(&text)) != NULL, extra);
    }
}

static void edits_headers_in_place(void **state)
{
    (void)state;
    AUTO_HTTP_HEAD struct http_head head = { 0 };
    assert_null(http_request_parse(
        slice_of_string(
            GET "x-KEY: 1\r\nConnection: , Private,connection\r\nprivate: 1\r\nTE: a\r\nZ: z\r\n"
                "Connection: other\r\nOther: 1\r\nX-Key: 2\r\nProxy-Authorization: a\r\n\r\n"),
        &head));
    http_head_remove_hop_by_hop(&head);
    http_head_set(&head, "X-Key", "3");
    http_head_set_length(&head, 4);
    AUTO_BUFFER struct buffer text = buffer_with_limit(KIB);
    http_head_append_headers(&head, &text);
    assert_string_equal(buffer_string(&text),
                        "Host: a\r\nx-KEY: 3\r\nZ: z\r\nContent-Length: 4\r\n");
}

static void frames_replies(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        bool answers_head;
        enum http_framing framing;
    } cases[] = {
        { "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n", false, HTTP_BY_LENGTH },
        { "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n", true, HTTP_NO_BODY },
        { "HTTP/1.1 304 \r\nContent-Length: 3\r\n\r\n", false, HTTP_NO_BODY },
        { "HTTP/1.1 204\r\n\r\n", false, HTTP_NO_BODY },
        { "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n", false, HTTP_CHUNKED },
        { "HTTP/1.0 200 OK\r\n\r\n", false, HTTP_UNTIL_CLOSE },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_HTTP_HEAD struct http_head head = { 0 };
        struct http_body body;
        assert_null(http_reply_parse(slice_of_string(cases[i].text), &head));
        assert_null(http_reply_body(&head, cases[i].answers_head, &body));
        assert_int_equal(body.framing, cases[i].framing);
    }
}

static int dechunk(struct http_body *body, struct slice *input, struct buffer *content)
{
    while (input->len > 0 && !body->is_complete) {
        struct slice piece;
        int r = http_body_take(body, input, &piece);
        if (r < 0)
            return r;
        buffer_append(content, piece.ptr, piece.len);
    }
    return 0;
}

static void decodes_chunks_however_they_are_split(void **state)
{
    (void)state;
    static const char text[] =
        "3\r\nabc\r\n00A ;x=\"y\"\r\n01234\r\n789\r\n0\r\nSum: 1\r\n\r\nNEXT";
    for (size_t cut = 0; cut <= strlen(text) - strlen("NEXT"); cut++) {
        AUTO_BUFFER struct buffer content = buffer_with_limit(KIB);
        struct http_body body = { .framing = HTTP_CHUNKED };
        struct slice first = slice_of(text, cut), second = slice_of_string(text + cut);
        assert_int_equal(dechunk(&body, &first, &content), 0);
        assert_int_equal(dechunk(&body, &second, &content), 0);
        assert_true(body.is_complete && slice_is(second, "NEXT"));
        assert_string_equal(buffer_string(&content), "abc01234\r\n789");
    }
}

static void refuses_malformed_chunks(void **state)
{
    (void)state;
    AUTO_FREE char *long_line = string_format("1;%0*d\r\n", HTTP_CHUNK_LINE_MAX, 0);
    AUTO_FREE char *long_trailer = string_format("0\r\nA: %0*d\r\n", HTTP_TRAILERS_MAX, 0);
    const char *const cases[] = {
        "\r\n",
        " 1\r\n",
        "-1\r\n",
        "0x1\r\n",
        "1 1\r\n",
        "1\na",
        "1;a\nb\r\n",
        "1\ra",
        "1\r\nab\r\n",
        "1\r\na\n",
        "10000000000000001\r\n",
        "0\r\n\n",
        "0\r\nA: b\n\r\n",
        long_line,
        long_trailer,
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_BUFFER struct buffer content = buffer_with_limit(KIB);
        struct slice input = slice_of_string(cases[i]);
        assert_int_equal(dechunk(&(struct http_body){ .framing = HTTP_CHUNKED }, &input, &content),
                         -EBADMSG);
    }
}

static void cuts_events_however_they_are_split(void **state)
{
    (void)state;
    static const char text[] =
        "\xef\xbb\xbf"
        "data: a\ndata:b\n\n: hi\r\nid: 1\r\ndata:  c\r\n\r\ndata\rdata: d\r\rdatum: e\n\n";
    for (size_t cut = 0; cut <= strlen(text); cut++) {
        struct event_reader reader = { .event = buffer_with_limit(KIB) };
        AUTO_BUFFER struct buffer passed = buffer_with_limit(KIB);
        AUTO_BUFFER struct buffer data = buffer_with_limit(KIB);
        struct slice parts[] = { slice_of(text, cut), slice_of_string(text + cut) };
        for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
            while (event_reader_take(&reader, &parts[i])) {
                size_t old_len = data.len;
                event_append_data(&data, buffer_slice(&reader.event));
                buffer_append_string(&data, data.len > old_len ? "|" : "");
                buffer_append(&passed, reader.event.data, reader.event.len);
                buffer_truncate(&reader.event, 0);
            }
        }
        buffer_done(&reader.event);
        assert_string_equal(buffer_string(&data), "a\nb| c|\nd|");
        assert_string_equal(buffer_string(&passed), text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_ambiguous_requests),
        cmocka_unit_test(accepts_what_clients_send),
        cmocka_unit_test(finds_the_end_of_a_head_that_arrives_byte_by_byte),
        cmocka_unit_test(limits_a_head),
        cmocka_unit_test(edits_headers_in_place),
        cmocka_unit_test(frames_replies),
        cmocka_unit_test(decodes_chunks_however_they_are_split),
        cmocka_unit_test(refuses_malformed_chunks),
        cmocka_unit_test(cuts_events_however_they_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
