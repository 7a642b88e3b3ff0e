/* The supervisor's part in requests to remote MCP servers. Every argument but the server's name
 * comes from the gateway, and is untrusted. Any thread may call these functions. */
#pragma once

#include "supervisor/peers/mcp/reader.h"

struct remote_mcp_request {
    const char *server;   /* the table's name */
    struct question http; /* the http:request question, which has not been asked yet */
    const char *session;  /* Mcp-Session-Id, or empty */
    struct slice body;    /* whole; empty for GET and DELETE */
    int64_t watch;        /* zero, unless the last answer was GATEWAY_ASK_FIRST */
};

/* Fills in the verdict, which points into `connection`; call mcp_connection_done() afterwards. It
 * waits for as long as a decision is pending. Returns a refusal as one line, or an empty slice. */
struct slice remote_mcp_decide(struct mcp_readers *readers,
                               const struct remote_mcp_request *request,
                               struct mcp_connection *connection, struct gateway_verdict *verdict);

/* Ends a watch, or shows it the reply's body or the data of an event before the client gets that.
 */
enum gateway_verdict_kind remote_mcp_tell(struct mcp_readers *readers, int64_t watch,
                                          struct mcp_order order);
