/* The start line and headers of an HTTP/1.1 message (RFC 9112), parsed strictly and with no I/O. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/string_list.h"

enum {
    HTTP_HEAD_MAX = 64 * KIB,
    HTTP_HEADERS_MAX = 256,
    HTTP_METHOD_MAX = 32,
};

/* Neither string holds a control character, apart from tabs within a value. */
struct http_header {
    const char *name;
    const char *value;
};

struct http_head {
    const char *method; /* of a request */
    const char *target;
    int status; /* of a reply */
    const char *reason;
    bool is_1_0;
    struct http_header *headers;
    size_t header_count;
    struct strings storage;
};

void http_head_done(struct http_head *head);
#define AUTO_HTTP_HEAD AUTO(http_head_done)

/* The length of the head that `input` starts with; zero while it is incomplete; -EBADMSG if it
 * cannot be a head, or -E2BIG. *scanned starts at zero and saves work when more input arrives. */
int http_head_measure(struct slice input, size_t *scanned) MUST_CHECK;

/* Each copies a whole head into the zeroed `head`, and returns NULL or what is wrong with it. */
const char *http_request_parse(struct slice text, struct http_head *head) MUST_CHECK;
const char *http_reply_parse(struct slice text, struct http_head *head) MUST_CHECK;

bool http_is_token(struct slice text);
/* Appends the `user:password` in a header's value of the form "Basic <base64>". */
bool http_basic_decode(const char *value, struct buffer *out) MUST_CHECK;

/* The non-empty elements of the comma-separated lists in all headers of one name. Set the first two
 * members, and zero the rest. */
struct http_elements {
    const struct http_head *head;
    const char *name;
    size_t next_header;
    struct slice rest;
};
bool http_elements_next(struct http_elements *elements, struct slice *ret);

/* Names are compared in any letter case. */
size_t http_head_count(const struct http_head *head, const char *name);
/* The value of the only header of that name; NULL if there is none, or several. */
const char *http_head_single(const struct http_head *head, const char *name);
bool http_head_lists(const struct http_head *head, const char *name, const char *element);

/* Whether its only Content-Type starts with `type`. */
bool http_head_has_type(const struct http_head *head, const char *type);
/* Whether the sender will take another message on this connection. */
bool http_head_keeps_alive(const struct http_head *head);

/* Leaves one header of that name, where the first stood. Both strings are copied. */
void http_head_set(struct http_head *head, const char *name, const char *value);
void http_head_set_length(struct http_head *head, uint64_t len);
void http_head_remove(struct http_head *head, const char *name);
void http_head_remove_hop_by_hop(struct http_head *head);
/* Returns a copy of `text` that lasts as long as `head`. */
const char *http_head_keep(struct http_head *head, struct slice text);

/* Appends the header lines, but not the empty line that ends a head. */
void http_head_append_headers(const struct http_head *head, struct buffer *out);
