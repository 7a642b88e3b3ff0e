/* Where a message's body ends, and its content without the framing. No I/O. */
#pragma once

#include "lib/http/head.h"

enum {
    HTTP_CHUNK_LINE_MAX = 8 * KIB,
    HTTP_TRAILERS_MAX = 64 * KIB,
};

enum http_framing {
    HTTP_NO_BODY,
    HTTP_BY_LENGTH,
    HTTP_CHUNKED,
    HTTP_UNTIL_CLOSE,
};

struct http_body {
    enum http_framing framing;
    uint64_t remaining;      /* of the body, or of the current chunk */
    bool is_complete;        /* never set under HTTP_UNTIL_CLOSE */
    struct buffer *trailers; /* if set, gets their lines */
    unsigned chunk_state;
    size_t line_len;
};

/* Each returns NULL, or why the framing is refused. */
const char *http_request_body(const struct http_head *request, struct http_body *ret) MUST_CHECK;
const char *http_reply_body(const struct http_head *reply, bool answers_head, struct http_body *ret)
    MUST_CHECK;

/* Consumes framing from `input` up to and including the next piece of content, which may be empty.
 * Nothing past the body's end is consumed. Gives -EBADMSG on bad framing. */
int http_body_take(struct http_body *body, struct slice *input, struct slice *ret) MUST_CHECK;

/* Appends `content` as one chunk. Empty content makes the last one. */
void http_append_chunk(struct buffer *out, struct slice content);
