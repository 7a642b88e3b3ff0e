#include "gateway/proxy/exchange.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"

enum {
    ANSWER_TIMEOUT_MS = 30000
};

int exchange_answer(struct stream *client, const struct own_reply *answer)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(HTTP_HEAD_MAX + answer->body.len);
    buffer_printf(&text, "HTTP/1.1 %s\r\n%sContent-Length: %zu\r\n%s\r\n", answer->status,
                  answer->headers ? answer->headers : "", answer->body.len,
                  answer->keeps_alive ? "" : "Connection: close\r\n");
    if (!answer->omits_body)
        buffer_append(&text, answer->body.ptr, answer->body.len);
    return stream_write(client, buffer_slice(&text), clock_monotonic_ms() + ANSWER_TIMEOUT_MS);
}

void exchange_reject(struct stream *client, const char *problem)
{
    AUTO_FREE char *header = string_format("x-strands-box-error: %s\r\n", problem);
    exchange_answer(client, &(struct own_reply){ .status = "400 Bad Request", .headers = header });
}

int exchange_read_request(struct stream *client, int64_t deadline_ms, struct http_head *head,
                          struct http_body *body)
{
    struct slice text;
    int r = stream_read_head(client, deadline_ms, &text);
    if (r < 0 && r != -E2BIG && r != -EBADMSG)
        return r;
    const char *problem = r == -E2BIG ? "the head is too large"
                          : r < 0     ? "this is not HTTP"
                                      : http_request_parse(text, head);
    if (!problem)
        problem = http_request_body(head, body);
    if (!problem)
        return 0;
    exchange_reject(client, problem);
    return -EBADMSG;
}

int exchange_read_reply(struct stream *server, int64_t deadline_ms, struct http_head *head)
{
    for (int interim = 0; interim <= INTERIM_REPLIES_MAX; interim++) {
        struct slice text;
        int r = stream_read_head(server, deadline_ms, &text);
        if (r < 0)
            return r;
        if (http_reply_parse(text, head))
            break;
        if (head->status >= 200)
            return 0;
        http_head_done(head);
    }
    return -EBADMSG;
}

int exchange_send_continue(struct stream *client)
{
    return stream_write(client, slice_of_string("HTTP/1.1 100 Continue\r\n\r\n"),
                        clock_monotonic_ms() + ANSWER_TIMEOUT_MS);
}

int exchange_invite_body(struct stream *client, const struct http_head *request)
{
    bool waits = !request->is_1_0 && http_head_lists(request, "Expect", "100-continue");
    return waits ? exchange_send_continue(client) : 0;
}

int exchange_read_content(struct stream *stream, struct http_body *body, int64_t deadline_ms,
                          struct slice *ret)
{
    for (;;) {
        int r = http_body_take(body, &stream->input, ret);
        if (r < 0 || ret->len > 0 || body->is_complete)
            return r;
        r = stream_read(stream, deadline_ms);
        if (r <= 0)
            return r < 0 || body->framing == HTTP_UNTIL_CLOSE ? r : -ECONNRESET;
    }
}

int exchange_read_body(struct stream *stream, struct http_body *body, int64_t deadline_ms,
                       struct buffer *content)
{
    for (;;) {
        struct slice piece;
        int r = exchange_read_content(stream, body, deadline_ms, &piece);
        if (r < 0 || piece.len == 0)
            return r;
        if (!buffer_append(content, piece.ptr, piece.len))
            return -EFBIG;
    }
}
