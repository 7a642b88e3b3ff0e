/* A route's credential, and putting it into a request. */
#pragma once

#include "config/aws_profile.h"
#include "config/config.h"
#include "lib/http/head.h"
#include "lib/url/request_target.h"

/* Its strings last as long as the process. */
struct credential {
    enum secret_source source;
    const char *name; /* the variable, profile or environment */
    const char *credsd_socket;

    /* For env:// only. */
    enum secret_placement placement;
    const char *field; /* the header or parameter */
    const char *prefix;
    bool is_always_attached;
    const char *placeholder;
    const char *secret;
    bool is_ordinary_text;     /* such as EMPTY, which a reply may hold by chance */
    char *on_the_wire;         /* the field's value */
    struct strings spellings;  /* what replies are scrubbed of */
    struct credential *second; /* for another header of the same requests, or NULL */
};

/* Fills in `on_the_wire` and `spellings` from the members before them. */
void credential_prepare(struct credential *credential);
/* Both are prepared. This keeps a copy of `second`. */
void credential_add_second(struct credential *credential, const struct credential *second);

static inline bool credential_signs(const struct credential *credential)
{
    return credential->source == SECRET_AWS || credential->source == SECRET_CREDSD;
}

/* Fails, and the request must not be sent, if a placeholder is required and is not where it
 * belongs. */
int credential_attach(const struct credential *credential, struct http_head *head,
                      struct request_target *target, struct error *err) MUST_CHECK;
/* Fills the zeroed `keys` afresh. */
int credential_fetch_keys(const struct credential *credential, struct aws_keys *keys,
                          struct error *err) MUST_CHECK;
