#include "lib/wire/gateway.h"

static void put_optional(struct buffer *body, const char *text)
{
    message_put_string(body, text ? text : "");
}

bool question_take_id(struct message *message, int64_t *ret)
{
    struct message_reader end = message->reader;
    if (end.rest.len < sizeof(*ret) ||
        !slice_take(&end.rest, end.rest.len - sizeof(*ret), &message->reader.rest))
        return false;
    *ret = message_get_number(&end);
    return true;
}

void traffic_put(struct buffer *body, const struct traffic *traffic)
{
    message_put_number(body, traffic->kind);
    message_put_number(body, traffic->connection);
    put_optional(body, traffic->command_token);
    put_optional(body, traffic->traceparent);
    put_optional(body, traffic->host);
    message_put_number(body, traffic->port);
    put_optional(body, traffic->ip);
    put_optional(body, traffic->wrapper);
    put_optional(body, traffic->method);
    put_optional(body, traffic->path);
    message_put_number(body, traffic->body_bytes);
    message_put_number(body, traffic->intercepted);
    message_put_number(body, traffic->reuses_connection);
}

void traffic_get(struct message_reader *reader, struct traffic *ret)
{
    ret->kind = (enum traffic_kind)message_get_number(reader);
    ret->connection = message_get_number(reader);
    ret->command_token = message_get_string(reader);
    ret->traceparent = message_get_string(reader);
    ret->host = message_get_string(reader);
    ret->port = message_get_number(reader);
    ret->ip = message_get_string(reader);
    ret->wrapper = message_get_string(reader);
    ret->method = message_get_string(reader);
    ret->path = message_get_string(reader);
    ret->body_bytes = message_get_number(reader);
    ret->intercepted = message_get_number(reader);
    ret->reuses_connection = message_get_number(reader);
}

void mcp_headers_put(struct buffer *body, const struct mcp_headers *headers)
{
    put_optional(body, headers->method);
    put_optional(body, headers->name);
    put_optional(body, headers->version);
}

void mcp_headers_get(struct message_reader *reader, struct mcp_headers *ret)
{
    ret->method = message_get_string(reader);
    ret->name = message_get_string(reader);
    ret->version = message_get_string(reader);
}

void gateway_verdict_put(struct buffer *body, const struct gateway_verdict *verdict)
{
    message_put_number(body, verdict->kind);
    message_put_bytes(body, verdict->text);
    message_put_number(body, verdict->wants_outcome);
    message_put_number(body, verdict->rests_on_rule);
    put_optional(body, verdict->traceparent);
    message_put_number(body, verdict->mcp_watch);
    mcp_headers_put(body, &verdict->mcp_headers);
}

void gateway_verdict_get(struct message_reader *reader, struct gateway_verdict *ret)
{
    ret->kind = (enum gateway_verdict_kind)message_get_number(reader);
    ret->text = message_get_bytes(reader);
    ret->wants_outcome = message_get_number(reader);
    ret->rests_on_rule = message_get_number(reader);
    ret->traceparent = message_get_string(reader);
    ret->mcp_watch = message_get_number(reader);
    mcp_headers_get(reader, &ret->mcp_headers);
}
