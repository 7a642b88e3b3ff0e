/* The parts of an HTTP exchange that may simply wait, each until a deadline (see stream.h). */
#pragma once

#include "gateway/proxy/http_body.h"
#include "gateway/proxy/stream.h"

enum {
    INTERIM_REPLIES_MAX = 16
};

/* Reads a request's head into the zeroed `head`. A malformed or ambiguous one is answered with 400
 * and gives -EBADMSG. After any failure the connection is of no further use. */
int exchange_read_request(struct stream *client, int64_t deadline_ms, struct http_head *head,
                          struct http_body *body) MUST_CHECK;
/* Reads the head of the final reply, past any 1xx. */
int exchange_read_reply(struct stream *server, int64_t deadline_ms, struct http_head *head)
    MUST_CHECK;

int exchange_send_continue(struct stream *client) MUST_CHECK;
/* Sends 100 Continue if the request waits for it. Call this before reading its body. */
int exchange_invite_body(struct stream *client, const struct http_head *request) MUST_CHECK;
/* Returns the next piece of a body, which is valid until the next read and empty only at the end.
 * Gives -EBADMSG on bad framing, and -ECONNRESET if the body is cut short. */
int exchange_read_content(struct stream *stream, struct http_body *body, int64_t deadline_ms,
                          struct slice *ret) MUST_CHECK;
/* Appends the rest of a body; also -EFBIG past the buffer's maximum. */
int exchange_read_body(struct stream *stream, struct http_body *body, int64_t deadline_ms,
                       struct buffer *content) MUST_CHECK;

/* A reply of our own. */
struct own_reply {
    const char *status;  /* such as "404 Not Found" */
    const char *headers; /* whole lines, or NULL */
    struct slice body;
    bool omits_body; /* as for HEAD */
    bool keeps_alive;
};

int exchange_answer(struct stream *client, const struct own_reply *answer);
/* A 400 with an empty body. `problem`, one line of our own text, goes in a header. */
void exchange_reject(struct stream *client, const char *problem);
