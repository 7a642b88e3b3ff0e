/* The start of a session that has one destination. Each function returns whether requests follow.
 */
#pragma once

#include "gateway/proxy/session.h"

/* Answers a CONNECT. Where plain TCP is permitted, it carries the whole stream too. */
bool tunnel_open(struct proxy_request *request) MUST_CHECK;
/* Waits for the client's first bytes, and accepts its TLS if that is what they are. */
bool tunnel_accept_http(struct session *session) MUST_CHECK;
