/* A session's connection to its server. A function that returns false has refused the request. */
#pragma once

#include "gateway/proxy/session.h"

/* The decisions on one connection, and what came of them. */
struct dialling {
    struct traffic traffic;
    struct received_verdict received; /* the latest */
    bool is_denied;                   /* by that verdict; any other failure is described in `err` */
    struct error err;
    /* For the hooks of the dial. */
    struct upstream *upstream;
    bool met_ingress;
};

void dialling_done(struct dialling *dialling);
#define AUTO_DIALLING AUTO(dialling_done)

/* Decides, resolves and dials the session's destination. A failure has been reported to the
 * supervisor, and is the negative errno that connect() should give. */
int upstream_dial(struct session *session, struct dialling *dialling) MUST_CHECK;
/* Answers the request for which upstream_dial() has failed. */
bool upstream_refuse(const struct proxy_request *request, const struct dialling *dialling);

/* Keeps the connection if it leads to the session's destination and is still open. Otherwise it
 * decides, resolves and dials. */
bool upstream_connect(const struct proxy_request *request) MUST_CHECK;

/* The destination, or its backend. */
const struct authority *upstream_server(const struct upstream *upstream);
bool upstream_uses_tls(const struct session *session);
/* Starts TLS with the server, if it is to be used and that is still to do. */
int upstream_secure(struct session *session, struct error *err) MUST_CHECK;

/* Whether the connection to the server must not carry another request after this one. */
bool upstream_ends_with(const struct proxy_request *request);

/* Appends the request's head, as its next hop wants it. */
void upstream_append_head(const struct proxy_request *request, struct buffer *out);
