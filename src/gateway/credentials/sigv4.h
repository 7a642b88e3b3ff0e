/* AWS Signature Version 4, in the Authorization header. No I/O. */
#pragma once

#include <time.h>

#include "config/aws_profile.h"
#include "gateway/credentials/aws_scope.h"
#include "lib/http/head.h"

enum {
    SIGV4_DIGEST_LEN = 32,
};

struct sigv4_request {
    struct aws_scope scope;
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
