/* A request or a reply, with its body. However the bytes are split, the same message is read; and
 * what the gateway would forward reads back as itself, with nothing left over. */
#include "fuzz.h"
#include "gateway/proxy/http_body.h"

struct reading {
    struct http_head head;
    struct http_body body;
    struct buffer content;
    size_t left_over;
    bool has_head, is_refused;
};

static void reading_done(struct reading *reading)
{
    http_head_done(&reading->head);
    buffer_done(&reading->content);
}

static int measure_in_steps(struct slice input, size_t step)
{
    size_t scanned = 0, arrived = 0;
    int len = 0;
    while (len == 0 && arrived < input.len) {
        arrived += step < input.len - arrived ? step : input.len - arrived;
        len = http_head_measure(slice_of(input.ptr, arrived), &scanned);
    }
    return len;
}

static void read_body(struct slice input, size_t step, struct reading *reading)
{
    struct slice arrived = { 0 }, content;
    while (!reading->body.is_complete && !reading->is_refused && input.len + arrived.len > 0) {
        if (arrived.len == 0)
            slice_take(&input, step < input.len ? step : input.len, &arrived);
        size_t before = arrived.len;
        reading->is_refused = http_body_take(&reading->body, &arrived, &content) < 0;
        REQUIRE(arrived.len < before);
        buffer_append(&reading->content, content.ptr, content.len);
    }
    reading->left_over = input.len + arrived.len;
}

static struct reading read_message(struct slice input, bool is_reply, size_t step)
{
    struct reading reading = { .content = buffer_with_limit(input.len + 1) };
    struct http_head *head = &reading.head;
    struct slice text;
    int len = measure_in_steps(input, step);
    reading.is_refused = len < 0;
    if (len <= 0)
        return reading;
    REQUIRE(slice_take(&input, (size_t)len, &text));
    if (is_reply)
        reading.is_refused =
            http_reply_parse(text, head) || http_reply_body(head, false, &reading.body);
    else
        reading.is_refused =
            http_request_parse(text, head) || http_request_body(head, &reading.body);
    reading.has_head = !reading.is_refused;
    if (reading.has_head)
        read_body(input, step, &reading);
    return reading;
}

static void append_message(const struct reading *reading, struct buffer *out)
{
    const struct http_head *head = &reading->head;
    if (head->method)
        buffer_printf(out, "%s %s HTTP/1.%d\r\n", head->method, head->target, !head->is_1_0);
    else
        buffer_printf(out, "HTTP/1.%d %d %s\r\n", !head->is_1_0, head->status, head->reason);
    http_head_append_headers(head, out);
    buffer_append_string(out, "\r\n");
    if (reading->body.framing != HTTP_CHUNKED) {
        buffer_append(out, reading->content.data, reading->content.len);
        return;
    }
    if (reading->content.len > 0)
        http_append_chunk(out, buffer_slice(&reading->content));
    http_append_chunk(out, slice_of_string(""));
}

static void check_forwarding(struct reading *first, bool is_reply)
{
    AUTO_OUTPUT(forwarded);
    append_message(first, &forwarded);
    AUTO(reading_done)
    struct reading second = read_message(buffer_slice(&forwarded), is_reply, SIZE_MAX);
    REQUIRE(second.body.is_complete && second.left_over == 0);
    REQUIRE(second.head.header_count == first->head.header_count);
    AUTO_OUTPUT(again);
    append_message(&second, &again);
    REQUIRE(same_content(&forwarded, &again));

    http_head_remove_hop_by_hop(&first->head);
    http_head_set_length(&first->head, first->content.len);
    struct http_body reframed;
    REQUIRE(!http_request_body(&first->head, &reframed));
    REQUIRE(reframed.framing == HTTP_BY_LENGTH && reframed.remaining == first->content.len);
}

void fuzz(struct slice input)
{
    struct slice start = input;
    bool is_reply = slice_skip_prefix(&start, "HTTP/");
    AUTO(reading_done) struct reading whole = read_message(input, is_reply, SIZE_MAX);
    AUTO(reading_done) struct reading split = read_message(input, is_reply, 1 + input.len % 3);
    REQUIRE(whole.is_refused == split.is_refused && whole.has_head == split.has_head);
    REQUIRE(whole.body.is_complete == split.body.is_complete);
    REQUIRE(whole.left_over == split.left_over && same_content(&whole.content, &split.content));
    /* A forwarded head can be a little longer than the one that came. */
    if (whole.has_head && whole.body.is_complete && input.len < HTTP_HEAD_MAX / 2)
        check_forwarding(&whole, is_reply);
}
