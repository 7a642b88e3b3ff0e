#pragma once

#include "gateway/proxy/session.h"

/* Sends a permitted request to its server and the reply to the client, and reports the outcome.
 * Returns whether the client's connection can take another request. */
bool relay_exchange(struct proxy_request *request) MUST_CHECK;
