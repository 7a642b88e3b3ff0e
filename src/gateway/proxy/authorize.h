/* Gives a request what its route says: a credential, and the form that a backend wants. */
#pragma once

#include "gateway/proxy/session.h"

/* These two return false once the request has been refused. The first comes before the decision,
 * and the second once the head is complete. */
bool request_authorize(struct proxy_request *request) MUST_CHECK;
bool request_sign(struct proxy_request *request) MUST_CHECK;

/* For a request that got a 401. Returns whether it has a new secret, with which to go once more. */
bool request_renew_secret(struct proxy_request *request) MUST_CHECK;
