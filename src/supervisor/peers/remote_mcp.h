/* The supervisor's part in requests to remote MCP servers. Only the thread that answers the gateway
 * calls these, so they hold up all other traffic while they run. Every argument but the server's
 * name comes from the gateway, and is untrusted. */
#pragma once

#include "lib/wire/gateway.h"
#include "supervisor/decide/enforcer.h"

/* Set `discovery`, and zero the rest. */
struct remote_mcp {
    struct discovery *discovery;
    struct remote_server *servers;
    size_t server_count;
    struct mcp_watch *watches;
    size_t watch_count;
    int64_t watches_begun;
};

void remote_mcp_done(struct remote_mcp *mcp);

struct remote_mcp_request {
    const char *server;   /* the table's name */
    struct question http; /* the http:request decision, which has not been made yet */
    const char *session;  /* Mcp-Session-Id, or empty */
    struct slice body;    /* whole; empty for GET and DELETE */
};

/* Classifies and decides. `text` gets the body of a refusal, or the body to send instead under
 * RULING_REPLACE; `explanation` gets a refusal as one line. A permit sets *ret_watch, under which
 * the reply is to be shown; exactly one remote_mcp_end_watch() then follows. */
enum ruling_kind remote_mcp_decide(struct remote_mcp *mcp, const struct remote_mcp_request *request,
                                   struct buffer *text, struct buffer *explanation,
                                   int64_t *ret_watch) MUST_CHECK;

/* Sees a watched reply's body, or the data of one of its events, before the client does. */
enum ruling_kind remote_mcp_inspect(struct remote_mcp *mcp, int64_t number, struct slice message)
    MUST_CHECK;
void remote_mcp_end_watch(struct remote_mcp *mcp, int64_t number);
