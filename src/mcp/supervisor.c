#include "mcp/supervisor.h"

#include <stdlib.h>
#include <unistd.h>

/* Takes `body`. With `text`, it waits for the answer. */
static int64_t request(enum mcp_request_type type, struct buffer *body, struct buffer *text)
{
    AUTO_MESSAGE struct message answer = { 0 };
    if (message_send(MCP_SOCKET_FD, type, body, NULL, 0) < 0 ||
        (text && message_receive(MCP_SOCKET_FD, MCP_WIRE_MAX, &answer) < 0))
        _exit(EXIT_FAILURE);
    buffer_done(body);
    int64_t number = message_get_number(&answer.reader);
    if (text)
        buffer_append_string(text, message_get_string(&answer.reader));
    return number;
}

enum mcp_verdict supervisor_decide(const struct mcp_question *question, struct buffer *text)
{
    struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    mcp_question_put(&body, question);
    return (enum mcp_verdict)request(MCP_DECIDE, &body, text);
}

bool supervisor_install(struct slice catalog, struct buffer *text)
{
    struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    message_put_bytes(&body, catalog);
    return request(MCP_INSTALL, &body, text);
}

void supervisor_report(const struct mcp_question *call)
{
    struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    mcp_question_put(&body, call);
    request(MCP_REPORT, &body, NULL);
}

void supervisor_withdraw(const char *closure)
{
    struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    message_put_string(&body, closure);
    request(MCP_WITHDRAW, &body, NULL);
}

void supervisor_warn(bool is_failure, const char *text)
{
    struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    message_put_number(&body, is_failure);
    message_put_string(&body, text);
    request(MCP_WARN, &body, NULL);
}
