/* The DNS messages of a stub resolver's conversation (RFC 1035, section 4). No I/O. */
#pragma once

#include <netinet/in.h>

#include "lib/url/url.h"

enum {
    DNS_MESSAGE_MAX = 512
};

enum dns_code {
    DNS_NO_ERROR = 0,
    DNS_MALFORMED = 1,
    DNS_FAILED = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
    DNS_REFUSED = 5,
};

/* The slices point into the message. */
struct dns_query {
    struct slice header;
    struct slice question;   /* empty if `code` is DNS_MALFORMED or DNS_NOT_IMPLEMENTED */
    enum dns_code code;      /* what the query alone says of the answer */
    char name[HOST_MAX + 1]; /* in lower case */
    bool wants_ipv4;
};

/* Returns false if the message deserves no answer at all. */
bool dns_query_parse(struct slice message, struct dns_query *ret) MUST_CHECK;
/* `address` may be NULL. */
void dns_append_answer(struct buffer *out, const struct dns_query *query, enum dns_code code,
                       const struct in_addr *address);
