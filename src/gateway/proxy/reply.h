/* Turns a server's reply into what the client gets: scrubbed, shown to the supervisor if it is a
 * watched MCP reply, and framed anew. The client's bytes collect in `out`. */
#pragma once

#include "gateway/credentials/scrub.h"
#include "gateway/proxy/session.h"
#include "lib/http/event_stream.h"

enum {
    /* Up to this size a scrubbed reply keeps a Content-Length, for which it has to arrive whole. */
    REPLY_HELD_MAX = 64 * KIB
};

struct aws_frames {
    bool is_followed;
    uint32_t len, taken; /* of the current frame */
};

struct reply {
    const struct proxy_request *request;
    struct http_head head;
    struct http_body body;
    struct buffer out;

    bool keeps_client;
    bool is_encoded;
    bool is_held; /* nothing is passed on before the end */
    bool is_chunked;
    bool is_event_stream;
    bool is_shown;           /* to the supervisor */
    bool is_withheld;        /* from the client, because the request was Box's own */
    struct strings quotable; /* secrets that only some replies are scrubbed of */
    struct scrubber scrubber;
    struct event_reader events;
    struct aws_frames frames;
    struct buffer held;
    struct buffer trailers;
    size_t peak_len; /* of an MCP reply's buffers together */
};

struct reply reply_to(const struct proxy_request *request);
void reply_done(struct reply *reply);

/* Call this once `head` and `body` are filled in. */
void reply_begin(struct reply *reply);
/* Gives -EPERM if the content may not be passed on, and -EALREADY once Box has taken the reply
 * to a request of its own. */
int reply_add(struct reply *reply, struct slice content, enum scrub_moment moment,
              struct error *err) MUST_CHECK;
