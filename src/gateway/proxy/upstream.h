/* A session's connection to its server. A function that returns false has refused the request. */
#pragma once

#include "gateway/proxy/session.h"

/* Keeps the connection if it leads to the session's destination and is still open. Otherwise it
 * decides, resolves and dials. */
bool upstream_connect(const struct proxy_request *request) MUST_CHECK;

/* Starts TLS with the server, if the client uses it and that is still to do. */
int upstream_secure(struct session *session, struct error *err) MUST_CHECK;

/* Whether the connection to the server must not carry another request after this one. */
bool upstream_ends_with(const struct proxy_request *request);

/* Appends the request's head, as its next hop wants it. */
void upstream_append_head(const struct proxy_request *request, struct buffer *out);
