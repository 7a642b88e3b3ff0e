#include "gateway/otlp/exporter.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>

#include "gateway/confine.h"
#include "gateway/otlp/retry_after.h"
#include "gateway/proxy/dial.h"
#include "gateway/proxy/exchange.h"
#include "gateway/tls/tls_client.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/otlp/codec.h"
#include "lib/otlp/link.h"
#include "lib/sys/thread.h"

enum {
    EXPORT_TIMEOUT_MS = 4000,
    REPLY_BYTES_MAX = 65536,
};

/* One link, and the connection that serves it. */
struct exporter {
    int link;
    bool uses_tls;
    const char *host;
    uint16_t port;
    const char *authority, *base_path, *secret_header, *secret_value;
    struct stream connection;
};

static int build_request(const struct exporter *exporter, const struct export_line *line,
                         struct buffer *request)
{
    AUTO_BUFFER struct buffer protobuf = buffer_with_limit(OTLP_LINE_BYTES_MAX);
    int r = otlp_json_to_protobuf(line->signal, line->text, &protobuf);
    if (r < 0)
        return r;
    buffer_printf(request,
                  "POST %s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: strands-box/" BOX_VERSION "\r\n"
                  "Content-Type: application/x-protobuf\r\nContent-Length: %zu\r\n",
                  exporter->base_path, otlp_names(line->signal)->path, exporter->authority,
                  protobuf.len);
    if (*exporter->secret_header)
        buffer_printf(request, "%s: %s\r\n", exporter->secret_header, exporter->secret_value);
    buffer_append_string(request, "\r\n");
    return buffer_append(request, protobuf.data, protobuf.len) ? 0 : -E2BIG;
}

static int connect_to_collector(struct exporter *exporter, int64_t deadline_ms, struct error *err)
{
    int fd = dial_host(exporter->host, exporter->port, deadline_ms, err);
    if (fd < 0)
        return fd;
    exporter->connection = stream_of(fd);
    return exporter->uses_tls
               ? tls_client_start(&exporter->connection, exporter->host, deadline_ms, err)
               : 0;
}

/* Returns whether the connection is at the start of the next reply. */
static bool read_reply_body(struct stream *connection, const struct http_head *reply,
                            int64_t deadline_ms, struct buffer *content)
{
    struct http_body body;
    return !http_reply_body(reply, false, &body) &&
           exchange_read_body(connection, &body, deadline_ms, content) >= 0 &&
           body.framing != HTTP_UNTIL_CLOSE;
}

/* The collector's own words are never repeated: they could echo the secret. */
static int judge_reply(const struct exporter *exporter, const struct http_head *reply,
                       struct slice content, struct shortfall *shortfall, struct error *err)
{
    /* The OTLP specification lets only these be tried again. */
    if (reply->status == 429 || (reply->status >= 502 && reply->status <= 504)) {
        shortfall->resend = RESEND_WHEN_DUE;
        shortfall->wait_ms = retry_after_ms(http_head_single(reply, "Retry-After"), time(NULL));
    }
    if (reply->status >= 300)
        return error_set(err, -EIO, "%s answered with status %d", exporter->authority,
                         reply->status);
    shortfall->rejected_count = (uint64_t)otlp_count_rejected(content);
    if (shortfall->rejected_count > 0)
        return error_set(err, -EIO, "%s rejected %" PRIu64 " of an export's items",
                         exporter->authority, shortfall->rejected_count);
    return 0;
}

/* The connection stays open only if it can be used again. */
static int post(struct exporter *exporter, struct slice request, int64_t deadline_ms,
                struct http_head *reply, struct buffer *content, struct error *err)
{
    struct stream *connection = &exporter->connection;
    int r = connection->fd < 0 ? connect_to_collector(exporter, deadline_ms, err) : 0;
    if (r >= 0) {
        r = stream_write(connection, request, deadline_ms);
        if (r >= 0)
            r = exchange_read_reply(connection, deadline_ms, reply);
        if (r < 0)
            r = error_system(err, r, "no answer from %s", exporter->authority);
    }
    if (r < 0 || !read_reply_body(connection, reply, deadline_ms, content) ||
        !http_head_keeps_alive(reply))
        stream_close(connection);
    return r;
}

static int export(struct exporter *exporter, const struct export_line *line,
                  struct shortfall *shortfall, struct error *err)
{
    AUTO_BUFFER struct buffer request = buffer_with_limit(OTLP_LINE_BYTES_MAX + HTTP_HEAD_MAX);
    int r = build_request(exporter, line, &request);
    if (r < 0)
        return error_system(err, r, "cannot encode an export");

    int64_t deadline_ms = clock_monotonic_ms() + EXPORT_TIMEOUT_MS;
    bool was_connected = exporter->connection.fd >= 0;
    AUTO_HTTP_HEAD struct http_head reply = { 0 };
    AUTO_BUFFER struct buffer content = buffer_with_limit(REPLY_BYTES_MAX);
    r = post(exporter, buffer_slice(&request), deadline_ms, &reply, &content, err);
    /* A collector may close a kept connection at any time. */
    if (r < 0 && r != -ETIMEDOUT && was_connected) {
        http_head_done(&reply);
        r = post(exporter, buffer_slice(&request), deadline_ms, &reply, &content, err);
    }
    if (r >= 0)
        return judge_reply(exporter, &reply, buffer_slice(&content), shortfall, err);
    /* A collector that was only slow may have kept the line. */
    shortfall->resend = r == -ETIMEDOUT ? RESEND_NEVER : RESEND_WHILE_RUNNING;
    return r;
}

static bool read_collector(struct message *message, pid_t parent, struct exporter *exporter)
{
    if (message_receive(STDIN_FILENO, LINK_SMALL_BYTES_MAX, message) < 0)
        return false;
    struct message_reader *reader = &message->reader;
    int64_t supervisor = message_get_number(reader);
    exporter->uses_tls = message_get_number(reader);
    exporter->host = message_get_string(reader);
    exporter->port = (uint16_t)message_get_number(reader);
    exporter->authority = message_get_string(reader);
    exporter->base_path = message_get_string(reader);
    exporter->secret_header = message_get_string(reader);
    exporter->secret_value = message_get_string(reader);
    return message->type == LINK_COLLECTOR && message_reader_finished(reader) &&
           message->fd_count == 1 && supervisor == parent;
}

static int export_next(struct exporter *exporter)
{
    AUTO_MESSAGE struct message message = { 0 };
    struct export_line line;
    int r = link_receive_line(exporter->link, &message, &line);
    if (r < 0)
        return r;
    struct error err;
    struct shortfall shortfall = { 0 };
    r = export(exporter, &line, &shortfall, &err);
    return link_send_outcome(exporter->link, r < 0 ? err.text : NULL, shortfall);
}

static void *serve_link(void *exporter)
{
    while (export_next(exporter) >= 0)
        continue;
    /* The supervisor has gone, and exit handlers may want more than confinement allows. */
    _exit(0);
}

int exporter_main(void)
{
    /* read_collector() notices a supervisor that ended before this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pid_t parent = getppid();
    signal(SIGPIPE, SIG_IGN);
    struct error err;
    if (confine_self(&err) < 0) {
        log_error(&err);
        return 1;
    }
    AUTO_MESSAGE struct message description = { 0 };
    struct exporter own = { .link = STDIN_FILENO, .connection = { .fd = -1 } };
    if (!read_collector(&description, parent, &own))
        return 1;
    struct exporter relayed = own;
    relayed.link = description.fds[0];
    if (thread_start(NULL, serve_link, &relayed) == 0)
        serve_link(&own);
    return 1;
}
