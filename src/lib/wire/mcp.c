#include "lib/wire/mcp.h"

static void put_optional(struct buffer *body, const char *text)
{
    message_put_number(body, text != NULL);
    message_put_string(body, text ?: "");
}

static const char *get_optional(struct message_reader *reader)
{
    bool is_there = message_get_number(reader);
    const char *text = message_get_string(reader);
    return is_there ? text : NULL;
}

void mcp_order_put(struct buffer *body, const struct mcp_order *order)
{
    message_put_number(body, order->connection);
    message_put_number(body, order->now_ms);
    message_put_number(body, order->ticket);
    message_put_number(body, order->verdict);
    message_put_string(body, order->session ?: "");
    message_put_string(body, order->text ?: "");
    message_put_bytes(body, order->bytes);
}

void mcp_order_get(struct message *message, struct mcp_order *ret)
{
    ret->type = message->type;
    ret->connection = message_get_number(&message->reader);
    ret->now_ms = message_get_number(&message->reader);
    ret->ticket = message_get_number(&message->reader);
    ret->verdict = (enum mcp_verdict)message_get_number(&message->reader);
    ret->session = message_get_string(&message->reader);
    ret->text = message_get_string(&message->reader);
    ret->bytes = message_get_bytes(&message->reader);
}

void mcp_question_put(struct buffer *body, const struct mcp_question *question)
{
    const char *texts[] = { question->method,     question->tool, question->prompt,
                            question->uri,        question->id,   question->traceparent,
                            question->catalog_gap };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        put_optional(body, texts[i]);
    message_put_bytes(body, question->arguments);
    message_put_number(body, question->ticket);
    message_put_number(body, question->is_last);
}

void mcp_question_get(struct message_reader *reader, struct mcp_question *ret)
{
    const char **texts[] = { &ret->method, &ret->tool,        &ret->prompt,     &ret->uri,
                             &ret->id,     &ret->traceparent, &ret->catalog_gap };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *texts[i] = get_optional(reader);
    ret->arguments = message_get_bytes(reader);
    ret->ticket = message_get_number(reader);
    ret->is_last = message_get_number(reader);
}

void mcp_outcome_put(struct buffer *body, const struct mcp_outcome *outcome)
{
    message_put_bytes(body, outcome->to_client);
    message_put_bytes(body, outcome->to_server);
    message_put_bytes(body, outcome->to_log);
    put_optional(body, outcome->refusal);
    message_put_number(body, outcome->kind);
    mcp_headers_put(body, &outcome->headers);
    message_put_number(body, outcome->deadline_ms);
    message_put_number(body, outcome->awaits_server);
    message_put_number(body, outcome->holds_messages);
}

void mcp_outcome_get(struct message_reader *reader, struct mcp_outcome *ret)
{
    ret->to_client = message_get_bytes(reader);
    ret->to_server = message_get_bytes(reader);
    ret->to_log = message_get_bytes(reader);
    ret->refusal = get_optional(reader);
    ret->kind = (enum gateway_verdict_kind)message_get_number(reader);
    mcp_headers_get(reader, &ret->headers);
    ret->deadline_ms = message_get_number(reader);
    ret->awaits_server = message_get_number(reader);
    ret->holds_messages = message_get_number(reader);
}
