/* The proxy's own answers. Each ends the connection, and returns false for its caller to pass up.
 */
#pragma once

#include "gateway/proxy/session.h"

#define REFUSAL_HEADER "x-strands-box-egress"

/* 400 */
bool refuse_as_malformed(const struct proxy_request *request, const char *problem);
/* With the marker header, and no record. */
bool refuse_with(const struct proxy_request *request, const char *status, const char *body);
/* 403 or 426, as the supervisor ruled. */
bool refuse_as_told(const struct proxy_request *request, const struct gateway_verdict *verdict);
/* 403, by one of the gateway's own checks. `why` is for the record and the shell, and is the
 * body too if that is NULL. */
bool refuse_by_check(const struct proxy_request *request, const char *body, const char *why);
/* 502 with no marker and no record, saying what failed. */
bool refuse_as_failed(const struct proxy_request *request, const char *why);
/* 502 with the marker, for a failure inside Box. */
bool refuse_as_unavailable(const struct proxy_request *request, const char *why);
