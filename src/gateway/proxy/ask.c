#include "gateway/proxy/ask.h"

#include "gateway/proxy/channel.h"
#include "lib/base/file.h"

void received_verdict_done(struct received_verdict *received)
{
    message_done(&received->message);
    received->verdict = (struct gateway_verdict){ 0 };
}

static bool ask_for_verdict(enum question_type type, struct buffer *question,
                            struct received_verdict *received)
{
    channel_ask(type, question, &received->message);
    gateway_verdict_get(&received->message.reader, &received->verdict);
    return message_reader_finished(&received->message.reader) &&
           gateway_verdict_permits(&received->verdict);
}

static struct buffer question_of(const struct traffic *traffic, const struct buffer *numbers)
{
    struct buffer question = buffer_with_limit(QUESTION_MAX);
    if (traffic)
        traffic_put(&question, traffic);
    if (numbers)
        buffer_append(&question, numbers->data, numbers->len);
    return question;
}

bool ask_verdict(enum question_type type, const struct traffic *traffic,
                 const struct buffer *numbers, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_of(traffic, numbers);
    return ask_for_verdict(type, &question, received);
}

bool ask_request(const struct traffic *traffic, const char *mcp_session, struct slice mcp_body,
                 int64_t mcp_watch, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_of(traffic, NULL);
    message_put_string(&question, mcp_session ? mcp_session : "");
    message_put_bytes(&question, mcp_body);
    message_put_number(&question, mcp_watch);
    return ask_for_verdict(ASK_REQUEST, &question, received);
}

bool ask_about_mcp_message(int64_t watch, struct slice message, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_of(NULL, MESSAGE_NUMBERS(watch));
    message_put_bytes(&question, message);
    return ask_for_verdict(SHOW_MCP_MESSAGE, &question, received);
}

void tell(enum question_type type, const struct traffic *traffic, const struct buffer *numbers)
{
    AUTO_BUFFER struct buffer statement = question_of(traffic, numbers);
    AUTO_MESSAGE struct message acknowledgement = { 0 };
    channel_ask(type, &statement, &acknowledgement);
}

void tell_problem(enum question_type type, const struct traffic *traffic, const char *why)
{
    AUTO_BUFFER struct buffer statement = question_of(traffic, NULL);
    message_put_string(&statement, why);
    tell(type, NULL, &statement);
}

int ask_file(enum question_type type, const struct buffer *numbers)
{
    AUTO_BUFFER struct buffer question = question_of(NULL, numbers);
    AUTO_MESSAGE struct message answer = { 0 };
    channel_ask(type, &question, &answer);
    int code = (int)message_get_number(&answer.reader);
    return answer.fd_count == 1 ? take_fd(&answer.fds[0]) : code < 0 ? code : -EIO;
}

int ask_secret(int64_t route, struct error *err)
{
    AUTO_BUFFER struct buffer question = question_of(NULL, MESSAGE_NUMBERS(route));
    AUTO_MESSAGE struct message answer = { 0 };
    channel_ask(ASK_SECRET, &question, &answer);
    message_get_number(&answer.reader);
    return answer.fd_count == 1
               ? take_fd(&answer.fds[0])
               : error_set(err, -EIO, "its program %s", message_get_string(&answer.reader));
}
