#pragma once

#include "lib/base/slice.h"

/* Whether a POST is OAuth's own: a request for a token or its revocation (RFC 6749 and 7009), or a
 * client's registration (RFC 7591). No server could take such a body for an MCP message. */
bool oauth_is_request(const char *path, struct slice body);
