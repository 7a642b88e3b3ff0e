#include "supervisor/peers/mcp/remote.h"

#include <poll.h>

struct slice remote_mcp_decide(struct mcp_readers *readers,
                               const struct remote_mcp_request *request,
                               struct mcp_connection *connection, struct gateway_verdict *verdict)
{
    const struct question *http = &request->http;
    const struct mcp_outcome *outcome = &connection->outcome;
    *connection = mcp_connect(mcp_readers_find(readers, request->server));
    connection->number = request->watch ?: connection->number;
    connection->http = http;
    mcp_give_order(connection,
                   (struct mcp_order){ MCP_POST, .session = request->session,
                                       .text = http->request.http.path, .bytes = request->body });
    while (connection->wait_count > 0) {
        struct pollfd answered = { pending_decision_fd(connection->waits[0].pending), POLLIN, 0 };
        poll(&answered, 1, -1);
        mcp_collect(connection, 0);
    }
    verdict->kind = outcome->kind;
    if (gateway_verdict_permits(verdict) && outcome->to_server.len <= MCP_MESSAGE_MAX &&
        connection->http_is_permitted) {
        verdict->text = outcome->to_server;
        verdict->mcp_headers = outcome->headers;
        verdict->mcp_watch = connection->number;
        return slice_of("", 0);
    }
    remote_mcp_tell(readers, connection->number, (struct mcp_order){ .type = MCP_END });
    verdict->kind =
        outcome->kind == GATEWAY_REFUSE_AS_JSON ? GATEWAY_REFUSE_AS_JSON : GATEWAY_REFUSE;
    verdict->text = outcome->refusal ? slice_of_string(MCP_REFUSED) : outcome->to_client;
    if (!outcome->refusal)
        return outcome->to_log;
    enforcer_record_refusal(readers->enforcer, &http->request, &http->details,
                            (struct refusal){ "egress", outcome->refusal });
    return slice_of_string(outcome->refusal);
}

enum gateway_verdict_kind remote_mcp_tell(struct mcp_readers *readers, int64_t watch,
                                          struct mcp_order order)
{
    AUTO(mcp_connection_done)
    struct mcp_connection connection = { .number = watch };
    /* mcp_connect() has put the reader into the number. */
    if (readers && readers->count)
        connection.reader = &readers->items[(uint64_t)watch % readers->count];
    if (connection.reader && connection.reader->is_remote)
        mcp_give_order(&connection, order);
    return connection.outcome.kind;
}
