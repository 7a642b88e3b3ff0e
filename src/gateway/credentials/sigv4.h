/* AWS Signature Version 4, in the Authorization header. No I/O. */
#pragma once

#include <time.h>

#include "config/aws_profile.h"
#include "lib/http/head.h"

enum {
    SIGV4_NAME_MAX = 63, /* a DNS label */
    SIGV4_DIGEST_LEN = 32,
};

struct sigv4_scope {
    char service[SIGV4_NAME_MAX + 1];
    char region[SIGV4_NAME_MAX + 1];
};

/* Fails unless the canonical `host` has one of the shapes that name a service and a region. */
bool sigv4_scope_of_host(const char *host, struct sigv4_scope *ret) MUST_CHECK;
bool sigv4_scope_is_s3(const struct sigv4_scope *scope);

struct sigv4_request {
    struct sigv4_scope scope;
    time_t time;
    struct slice path; /* as on the wire */
    struct slice query;
    uint8_t body_digest[SIGV4_DIGEST_LEN]; /* SHA-256 */
    /* S3 wants both. Other services sign a normalised path, escaped once more. */
    bool signs_path_as_it_is;
    bool sends_body_digest;
};

bool sigv4_set_body(struct sigv4_request *request, struct slice body) MUST_CHECK;

/* Replaces any earlier signature in `head` with one that covers all of its headers. */
bool sigv4_sign(struct http_head *head, const struct sigv4_request *request,
                const struct aws_keys *keys) MUST_CHECK;
