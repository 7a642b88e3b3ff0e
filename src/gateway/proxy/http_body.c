#include "gateway/proxy/http_body.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/text.h"

enum {
    LENGTH_DIGITS_MAX = 18 /* so that it fits the policy's integers */
};

enum chunk_state {
    SIZE_START,
    SIZE,
    SIZE_BLANKS,
    EXTENSION,
    SIZE_LINE_FEED,
    CONTENT,
    CONTENT_RETURN,
    CONTENT_LINE_FEED,
    TRAILER_START,
    TRAILER,
    TRAILER_LINE_FEED,
    LAST_LINE_FEED,
    COMPLETE,
    MALFORMED,
};

static const char *parse_length(const char *text, struct http_body *ret)
{
    size_t len = text ? strlen(text) : 0;
    if (len == 0 || len > LENGTH_DIGITS_MAX || strspn(text, "0123456789") != len)
        return "Content-Length is repeated or malformed";
    *ret = (struct http_body){ .framing = HTTP_BY_LENGTH, .remaining = strtoull(text, NULL, 10) };
    ret->is_complete = ret->remaining == 0;
    return NULL;
}

const char *http_request_body(const struct http_head *request, struct http_body *ret)
{
    *ret = (struct http_body){ .framing = HTTP_NO_BODY, .is_complete = true };
    bool has_length = http_head_count(request, "Content-Length") > 0;
    if (http_head_count(request, "Transfer-Encoding") == 0)
        return has_length ? parse_length(http_head_single(request, "Content-Length"), ret) : NULL;

    /* Each of these lets two hops disagree about where the message ends (RFC 9112, section 6). */
    if (has_length)
        return "Content-Length comes with Transfer-Encoding";
    if (request->is_1_0)
        return "HTTP/1.0 has no Transfer-Encoding";
    const char *coding = http_head_single(request, "Transfer-Encoding");
    if (!coding || strcasecmp(coding, "chunked") != 0)
        return "Transfer-Encoding is not a single chunked";
    *ret = (struct http_body){ .framing = HTTP_CHUNKED };
    return NULL;
}

const char *http_reply_body(const struct http_head *reply, bool answers_head, struct http_body *ret)
{
    const char *problem = http_request_body(reply, ret);
    if (answers_head || reply->status < 200 || reply->status == 204 || reply->status == 304)
        *ret = (struct http_body){ .framing = HTTP_NO_BODY, .is_complete = true };
    else if (ret->framing == HTTP_NO_BODY)
        *ret = (struct http_body){ .framing = HTTP_UNTIL_CLOSE };
    return problem;
}

static enum chunk_state after_size(uint8_t byte)
{
    return isblank(byte)  ? SIZE_BLANKS
           : byte == ';'  ? EXTENSION
           : byte == '\r' ? SIZE_LINE_FEED
                          : MALFORMED;
}

static enum chunk_state within_line(uint8_t byte, enum chunk_state line, enum chunk_state ending)
{
    return byte == '\r' ? ending : iscntrl(byte) && byte != '\t' ? MALFORMED : line;
}

static enum chunk_state next_state(struct http_body *body, uint8_t byte)
{
    switch (body->chunk_state) {
    case SIZE_START:
    case SIZE:
        if (!isxdigit(byte))
            return body->chunk_state == SIZE ? after_size(byte) : MALFORMED;
        if (body->remaining >> 56)
            return MALFORMED;
        body->remaining = body->remaining << 4 | hex_digit_value(byte);
        return SIZE;
    case SIZE_BLANKS:
        return after_size(byte);
    case EXTENSION:
        return within_line(byte, EXTENSION, SIZE_LINE_FEED);
    case SIZE_LINE_FEED:
        body->line_len = 0;
        return byte != '\n' ? MALFORMED : body->remaining > 0 ? CONTENT : TRAILER_START;
    case CONTENT_RETURN:
        return byte == '\r' ? CONTENT_LINE_FEED : MALFORMED;
    case CONTENT_LINE_FEED:
        return byte == '\n' ? SIZE_START : MALFORMED;
    case TRAILER_START:
        return within_line(byte, TRAILER, LAST_LINE_FEED);
    case TRAILER:
        return within_line(byte, TRAILER, TRAILER_LINE_FEED);
    case TRAILER_LINE_FEED:
        return byte == '\n' ? TRAILER_START : MALFORMED;
    case LAST_LINE_FEED:
        return byte == '\n' ? COMPLETE : MALFORMED;
    default:
        return MALFORMED;
    }
}

static void take_content(struct http_body *body, struct slice *input, struct slice *ret)
{
    *ret = slice_take_up_to(input, body->remaining);
    body->remaining -= ret->len;
}

static int take_chunked(struct http_body *body, struct slice *input, struct slice *ret)
{
    struct slice byte;
    while (body->chunk_state != CONTENT && !body->is_complete && slice_take(input, 1, &byte)) {
        if (body->trailers && body->chunk_state >= TRAILER_START)
            buffer_append(body->trailers, byte.ptr, 1);
        body->chunk_state = next_state(body, byte.ptr[0]);
        size_t limit = body->chunk_state < TRAILER_START ? HTTP_CHUNK_LINE_MAX : HTTP_TRAILERS_MAX;
        if (body->chunk_state == MALFORMED || ++body->line_len > limit)
            return -EBADMSG;
        body->is_complete = body->chunk_state == COMPLETE;
    }
    if (body->chunk_state == CONTENT) {
        take_content(body, input, ret);
        if (body->remaining == 0)
            body->chunk_state = CONTENT_RETURN;
    }
    return 0;
}

int http_body_take(struct http_body *body, struct slice *input, struct slice *ret)
{
    *ret = slice_of("", 0);
    if (body->framing == HTTP_CHUNKED)
        return take_chunked(body, input, ret);
    if (body->framing == HTTP_UNTIL_CLOSE) {
        slice_take(input, input->len, ret);
        return 0;
    }
    take_content(body, input, ret);
    body->is_complete = body->remaining == 0;
    return 0;
}

void http_append_chunk(struct buffer *out, struct slice content)
{
    buffer_printf(out, "%zx\r\n", content.len);
    buffer_append(out, content.ptr, content.len);
    buffer_append_string(out, "\r\n");
}
