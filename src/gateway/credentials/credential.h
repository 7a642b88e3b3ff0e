/* A route's credential, and putting it into a request. */
#pragma once

#include "config/aws_profile.h"
#include "config/config.h"
#include "gateway/credentials/aws_scope.h"
#include "gateway/credentials/vault.h"
#include "lib/http/head.h"
#include "lib/url/request_target.h"

struct secret_place {
    enum secret_placement placement;
    const char *name; /* the header or parameter */
};

/* Its strings last as long as the process. */
struct credential {
    enum secret_source source;
    const char *name;       /* the profile, or credsd's credential */
    struct aws_scope scope; /* of a backend; otherwise it is empty, and the host tells */

    /* For one that does not sign. */
    struct secret_place place;
    const char *prefix;
    bool is_always_attached;
    const char *variable, *placeholder;
    struct vault *vault;
    size_t vault_field;
    bool is_ordinary_text; /* such as EMPTY, which a reply may hold by chance */
    bool is_renewed_on_401;
    struct credential *second; /* for another header of the same requests, or NULL */
};

/* The secret as one request carries it. */
struct attached_secret {
    char *value;
    struct strings spellings;          /* what the reply is scrubbed of */
    struct strings ordinary_spellings; /* and only a reply that may quote the request */
};

void attached_secret_done(struct attached_secret *secret);

static inline bool credential_signs(const struct credential *credential)
{
    return secret_signs(credential->source);
}

/* Fills the zeroed `secret`. Fails, and the request must not be sent, if a placeholder is required
 * and is not where it belongs. */
int credential_attach(const struct credential *credential, struct http_head *head,
                      struct request_target *target, struct attached_secret *secret,
                      struct error *err) MUST_CHECK;
/* For a secret that the server has turned down. Returns whether another has taken its place. */
bool credential_renew(const struct credential *credential, struct http_head *head,
                      struct request_target *target, struct attached_secret *secret) MUST_CHECK;
/* Removes whatever the request has in that place. */
void secret_place_clear(struct secret_place place, struct http_head *head,
                        struct request_target *target);
/* Fills the zeroed `keys` afresh. */
int credential_fetch_keys(const struct credential *credential, struct aws_keys *keys,
                          struct error *err) MUST_CHECK;
