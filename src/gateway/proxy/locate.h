/* Works out where a request is going. */
#pragma once

#include "gateway/proxy/session.h"

/* Fills in the destination, the canonical target, the traffic and the route. Returns false once the
 * request has been refused. */
bool request_locate(struct proxy_request *request) MUST_CHECK;
