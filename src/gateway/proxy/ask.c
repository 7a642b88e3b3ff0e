#include "gateway/proxy/ask.h"

#include "gateway/proxy/channel.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

static void tell(enum question_type type, struct buffer *statement)
{
    AUTO_MESSAGE struct message acknowledgement = { 0 };
    channel_ask(type, statement, &acknowledgement);
}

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

static struct buffer question_about(const struct traffic *traffic)
{
    struct buffer question = buffer_with_limit(QUESTION_MAX);
    traffic_put(&question, traffic);
    return question;
}

bool ask_connect(enum question_type type, const struct traffic *traffic,
                 struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_about(traffic);
    return ask_for_verdict(type, &question, received);
}

bool ask_request(const struct traffic *traffic, const char *mcp_session, struct slice mcp_body,
                 int64_t mcp_watch, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_about(traffic);
    message_put_string(&question, mcp_session ? mcp_session : "");
    message_put_bytes(&question, mcp_body);
    message_put_number(&question, mcp_watch);
    return ask_for_verdict(ASK_REQUEST, &question, received);
}

bool ask_about_mcp_message(int64_t watch, struct slice message, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(QUESTION_MAX);
    message_put_number(&question, watch);
    message_put_bytes(&question, message);
    return ask_for_verdict(SHOW_MCP_MESSAGE, &question, received);
}

bool ask_review(const struct traffic *traffic, bool dial_rests_on_rule,
                bool handshake_rests_on_rule, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_about(traffic);
    message_put_number(&question, dial_rests_on_rule);
    message_put_number(&question, handshake_rests_on_rule);
    return ask_for_verdict(ASK_REVIEW, &question, received);
}

void tell_stream_ended(const struct traffic *traffic, int64_t bytes_sent, int64_t bytes_received)
{
    AUTO_BUFFER struct buffer statement = question_about(traffic);
    message_put_number(&statement, bytes_sent);
    message_put_number(&statement, bytes_received);
    tell(TELL_STREAM_ENDED, &statement);
}

void tell_dialled(const struct traffic *traffic, bool failed)
{
    AUTO_BUFFER struct buffer statement = question_about(traffic);
    message_put_number(&statement, failed);
    tell(TELL_DIALLED, &statement);
}

void tell_exchanged(const struct traffic *traffic, bool failed, int status)
{
    AUTO_BUFFER struct buffer statement = question_about(traffic);
    message_put_number(&statement, failed);
    message_put_number(&statement, status);
    tell(TELL_EXCHANGED, &statement);
}

void tell_problem(enum question_type type, const struct traffic *traffic, const char *why)
{
    AUTO_BUFFER struct buffer statement = question_about(traffic);
    message_put_string(&statement, why);
    tell(type, &statement);
}

void tell_mcp_watch_ended(int64_t watch)
{
    AUTO_BUFFER struct buffer statement = buffer_with_limit(QUESTION_MAX);
    message_put_number(&statement, watch);
    tell(END_MCP_WATCH, &statement);
}

static int ask_for_file(enum question_type type, struct buffer *question)
{
    AUTO_MESSAGE struct message answer = { 0 };
    channel_ask(type, question, &answer);
    int code = (int)message_get_number(&answer.reader);
    return answer.fd_count == 1 ? take_fd(&answer.fds[0]) : code < 0 ? code : -EIO;
}

int ask_spool_file(void)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(QUESTION_MAX);
    return ask_for_file(ASK_SPOOL_FILE, &question);
}

int ask_credsd_socket(void)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(QUESTION_MAX);
    return ask_for_file(ASK_CREDSD_SOCKET, &question);
}

int ask_aws_file(enum aws_file file)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(QUESTION_MAX);
    message_put_number(&question, file);
    return ask_for_file(ASK_AWS_FILE, &question);
}

int ask_ingress_socket(int64_t listener_id)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(QUESTION_MAX);
    message_put_number(&question, listener_id);
    return ask_for_file(ASK_INGRESS_SOCKET, &question);
}

int ask_secret(int64_t route, struct error *err)
{
    AUTO_BUFFER struct buffer question = buffer_with_limit(QUESTION_MAX);
    AUTO_MESSAGE struct message answer = { 0 };
    message_put_number(&question, route);
    channel_ask(ASK_SECRET, &question, &answer);
    message_get_number(&answer.reader);
    return answer.fd_count == 1
               ? take_fd(&answer.fds[0])
               : error_set(err, -EIO, "its program %s", message_get_string(&answer.reader));
}
