#include "mcp/gates.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    METHOD_SHOWN_MAX = 128 /* characters */
};

bool gates_apply(const struct mcp_server *server, const struct frame *frame, const char *method)
{
    if (!frame->method)
        return !text_equal(method, "ping");
    if (text_starts_with(method, "notifications/"))
        return frame->id.len > 0;
    if (text_equal(method, "initialize"))
        return server->is_remote;
    return !text_equal(method, "ping") && !text_equal(method, "server/discover") &&
           !text_equal(method, "subscriptions/listen");
}

static enum tool_verdict decide_tool_call(struct mcp_server *server, struct question *question,
                                          struct buffer *denial)
{
    const char *reason = discovery_refuse_tool(server, question->request.mcp.tool);
    if (reason && !server->is_remote) {
        enforcer_record_refusal(server->enforcer, &question->request, &question->details,
                                (struct refusal){ "mcp-catalog", reason });
        buffer_append_string(denial, reason);
        return TOOL_DENIED_BY_OVERTURN;
    }
    if (reason)
        question->overturn = (struct refusal){ "mcp-refinement", reason };
    return enforcer_decide_tool_call(server->enforcer, question, denial);
}

enum tool_verdict gates_decide(struct mcp_server *server, const struct client_frame *client,
                               const char *method, struct record_details details,
                               struct buffer *denial)
{
    const struct frame *frame = &client->frame;
    AUTO_FREE char *as_written =
        frame->id_key ? string_copy_n((const char *)frame->id.ptr, frame->id.len) : NULL;
    details.jsonrpc_id = as_written && as_written[0] == '"' ? frame->id_key + 1 : as_written;
    details.traceparent = client->traceparent ?: details.traceparent;
    struct question question = {
        .request = { .action = ACTION_MCP_CALL,
                     .mcp = { .server = server->name,
                              .method = method,
                              .tool = client->tool,
                              .prompt = client->prompt,
                              .uri = client->uri,
                              .arguments = client->arguments } },
        .details = details,
    };
    if (client->tool)
        return decide_tool_call(server, &question, denial);
    if (enforcer_decide(server->enforcer, &question, denial) == VERDICT_PERMIT)
        return TOOL_PERMITTED;
    if (frame_calls(&client->frame, "tools/list"))
        discovery_note_denied_listing(server);
    return TOOL_DENIED_AS_CALL;
}

void gates_append_denial(struct buffer *out, struct slice id, const char *denial,
                         const char *method)
{
    struct slice whole = slice_of_string(method), rest = whole;
    uint32_t character;
    for (int i = 0; i < METHOD_SHOWN_MAX && rest.len > 0; i++)
        text_take_character(&rest, &character);
    AUTO_BUFFER struct buffer message = buffer_with_limit(2 * (size_t)DENIAL_TEXT_MAX);
    buffer_printf(&message, "%s (", denial);
    text_append_escaped(&message, slice_of(whole.ptr, whole.len - rest.len));
    buffer_append_byte(&message, ')');
    frame_append_error(out, id, RPC_DENIED, buffer_string(&message));
}

bool gates_pass_reply(struct mcp_server *server, const struct client_frame *reply,
                      const char *method, struct record_details details, struct buffer *instead)
{
    /* The reply to a ping is not decided, so it may carry nothing. */
    if (!gates_apply(server, &reply->frame, method)) {
        frame_append_empty_result(instead, reply->frame.id);
        return false;
    }
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    if (gates_decide(server, reply, method, details, &denial) == TOOL_PERMITTED)
        return true;
    gates_append_denial(instead, reply->frame.id, buffer_string(&denial), method);
    return false;
}

void gates_complete(struct mcp_server *server, const struct awaited *request,
                    const struct frame *reply)
{
    if (text_equal(request->method, "initialize")) {
        discovery_take_handshake(server, reply);
    } else if (text_equal(request->method, "tools/list")) {
        discovery_take_page(server, request->connection, request->cursor, reply);
    } else if (awaited_is_call(request)) {
        struct request call = { .action = ACTION_MCP_CALL,
                                .mcp = { .server = server->name,
                                         .method = request->method,
                                         .tool = request->tool,
                                         .prompt = request->prompt,
                                         .uri = request->uri } };
        enforcer_report(server->enforcer, &call, &(struct outcome){ 0 });
    }
}
