/* A request to a remote MCP server. The gateway does not parse its message. */
#pragma once

#include "gateway/proxy/session.h"

/* Has the message decided, and leaves in the request the body and headers that the server is to
 * get. Returns false once the request has been refused. */
bool mcp_message_decide(struct proxy_request *request) MUST_CHECK;
