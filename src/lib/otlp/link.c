#include "lib/otlp/link.h"

#include <errno.h>

int link_send_line(int socket, const struct export_line *line, struct shortfall *shortfall,
                   struct error *err)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(LINK_LINE_BYTES_MAX);
    message_put_number(&body, line->signal);
    message_put_bytes(&body, line->text);
    AUTO_MESSAGE struct message outcome = { 0 };
    int r = message_send(socket, LINK_LINE, &body, NULL, 0);
    if (r >= 0)
        r = message_receive(socket, LINK_SMALL_BYTES_MAX, &outcome);
    if (r < 0)
        return error_system(err, r, "the gateway program has stopped");

    const char *failure = message_get_string(&outcome.reader);
    int64_t rejected_count = message_get_number(&outcome.reader);
    int64_t resend = message_get_number(&outcome.reader);
    int64_t wait_ms = message_get_number(&outcome.reader);
    if (resend < 0 || resend > RESEND_WHEN_DUE || wait_ms < 0 || wait_ms > INT32_MAX ||
        outcome.type != LINK_OUTCOME || !message_reader_finished(&outcome.reader))
        return error_set(err, -EBADMSG, "the gateway program sent a malformed message");
    if (shortfall)
        *shortfall = (struct shortfall){ (uint64_t)rejected_count, (enum resend)resend, wait_ms };
    return *failure ? error_set(err, -EIO, "%s", failure) : 0;
}

int link_receive_line(int socket, struct message *message, struct export_line *ret)
{
    int r = message_receive(socket, LINK_LINE_BYTES_MAX, message);
    if (r < 0)
        return r;
    int64_t signal = message_get_number(&message->reader);
    struct slice text = message_get_bytes(&message->reader);
    if (message->type != LINK_LINE || !message_reader_finished(&message->reader) || signal < 0 ||
        signal >= OTLP_SIGNAL_COUNT)
        return -EBADMSG;
    *ret = (struct export_line){ (enum otlp_signal)signal, text };
    return 0;
}

int link_send_outcome(int socket, const char *failure, struct shortfall shortfall)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(LINK_SMALL_BYTES_MAX);
    message_put_string(&body, failure ? failure : "");
    message_put_number(&body, (int64_t)shortfall.rejected_count);
    message_put_number(&body, shortfall.resend);
    message_put_number(&body, shortfall.wait_ms);
    return message_send(socket, LINK_OUTCOME, &body, NULL, 0);
}
