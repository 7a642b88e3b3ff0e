#include "mcp/gates.h"

#include "lib/base/text.h"
#include "mcp/arguments.h"
#include "mcp/supervisor.h"
#include "policy/codec.h"

enum {
    METHOD_SHOWN_MAX = 128 /* characters */
};

static bool is_decided(const struct frame *request, bool is_remote)
{
    if (text_starts_with(request->method, "notifications/"))
        return request->id.len > 0;
    if (frame_calls(request, "initialize"))
        return is_remote;
    return !text_is_one_of(request->method, "ping server/discover subscriptions/listen");
}

static void add(struct hearing *hearing, struct mcp_question question)
{
    *ARRAY_APPEND(hearing->questions, hearing->question_count) = question;
}

void gates_list_questions(struct hearing *hearing, bool is_remote)
{
    const struct client_frame *client = &hearing->client;
    const char *method = client->frame.method;
    if (is_remote)
        add(hearing, (struct mcp_question){ 0 });
    if (method && !hearing->continues_call && is_decided(&client->frame, is_remote)) {
        add(hearing, (struct mcp_question){ .method = method,
                                            .tool = client->tool,
                                            .prompt = client->prompt,
                                            .uri = client->uri.decided });
        if (client->uri.also_decided)
            add(hearing,
                (struct mcp_question){ .method = method, .uri = client->uri.also_decided });
    }
    for (size_t i = 0; i < hearing->answered.count; i++)
        if (method || !text_equal(hearing->answered.items[i], "ping"))
            add(hearing, (struct mcp_question){ .method = hearing->answered.items[i] });
}

enum mcp_verdict gates_ask(const struct hearing *hearing, const struct discovery *discovery,
                           struct buffer *denial)
{
    const struct frame *frame = &hearing->client.frame;
    struct mcp_question question = hearing->questions[hearing->permitted_count];
    AUTO_FREE char *as_written = frame->id_key ? slice_copy(frame->id) : NULL;
    question.id = as_written && as_written[0] == '"' ? frame->id_key + 1 : as_written;
    question.traceparent = hearing->client.traceparent;
    question.ticket = hearing->ticket;
    question.is_last = hearing->permitted_count + 1 == hearing->question_count;

    AUTO_ARENA struct arena arena = { 0 };
    AUTO_BUFFER struct buffer arguments = buffer_with_limit(MCP_WIRE_MAX / 2);
    const struct action_schema *tool =
        question.tool && discovery->catalog
            ? catalog_find(discovery->catalog, slice_of_string(question.tool))
            : NULL;
    if (tool)
        value_encode(&arguments, arguments_type(tool, hearing->client.arguments, &arena));
    else if (question.tool)
        question.catalog_gap = discovery->catalog ? "the tool is not in the accepted MCP catalog"
                                                  : "the MCP tool catalog is not accepted";
    question.arguments = arguments.overflowed ? slice_of("", 0) : buffer_slice(&arguments);
    return supervisor_decide(&question, denial);
}

static char *show(const char *name, int characters_max)
{
    struct slice whole = slice_of_string(name), rest = whole;
    uint32_t character;
    for (int i = 0; i < characters_max && rest.len > 0; i++)
        text_take_character(&rest, &character);
    return text_escaped(slice_of(whole.ptr, whole.len - rest.len));
}

char *gates_describe_denial(const struct hearing *hearing, const struct discovery *discovery,
                            enum mcp_verdict verdict, const char *denial)
{
    const struct mcp_question *question = &hearing->questions[hearing->permitted_count];
    const char *server = discovery->server;
    if (!question->method)
        return string_format("http:request gate: %s", denial);
    AUTO_FREE char *method = show(question->method, METHOD_SHOWN_MAX);
    if (!discovery->is_remote || !hearing->client.frame.method)
        return verdict == MCP_NOT_IN_CATALOG ? string_copy(denial)
                                             : string_format("%s (%s)", denial, method);
    if (verdict == MCP_DENIED)
        return string_format("mcp:call gate (server \"%s\" method \"%s\"): %s", server, method,
                             denial);
    AUTO_FREE char *tool = show(question->tool, KIB), *space = catalog_namespace(server);
    if (verdict == MCP_DENIED_AS_TOOL)
        return string_format("per-tool gate (%s::Action::\"%s\"): %s", space, tool, denial);
    return discovery->catalog
               ? string_format("mcp-catalog (server \"%s\" tool \"%s\"): %s", server, tool, denial)
               : string_format("mcp-catalog (server \"%s\"): %s", server, denial);
}
