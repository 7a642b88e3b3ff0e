#include "gateway/otlp/receiver.h"

#include <errno.h>
#include <pthread.h>
#include <strings.h>

#include "gateway/otlp/payload.h"
#include "gateway/proxy/exchange.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/otlp/link.h"
#include "lib/sys/thread.h"

enum {
    REQUEST_TIMEOUT_MS = 5000,
    IDLE_TIMEOUT_MS = 120000,
};

/* Payloads are read side by side but converted in turn, which holds a flood to one core and to one
 * payload's working memory. */
static struct {
    pthread_mutex_t turn;
    int link;
    struct message greeting; /* holds the origin's strings */
    struct otlp_origin origin;
} receiver = { .turn = PTHREAD_MUTEX_INITIALIZER, .link = -1 };

void receiver_init(int supervisor_socket)
{
    if (supervisor_socket < 0 ||
        message_receive(supervisor_socket, LINK_SMALL_BYTES_MAX, &receiver.greeting) < 0 ||
        receiver.greeting.type != LINK_ORIGIN)
        return;
    receiver.origin.box_name = message_get_string(&receiver.greeting.reader);
    receiver.origin.run_id = message_get_string(&receiver.greeting.reader);
    receiver.link = supervisor_socket;
}

static int convert_and_relay(const struct payload *payload)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(OTLP_LINE_BYTES_MAX);
    int r = payload_to_line(payload, &receiver.origin, &text);
    if (r < 0 || text.len == 0)
        return r;
    struct error err;
    struct export_line line = { payload->signal, buffer_slice(&text) };
    return link_send_line(receiver.link, &line, NULL, &err) < 0 ? -EPIPE : 0;
}

static int find_signal(const char *target, enum otlp_signal *ret)
{
    struct slice path = slice_of(target, strcspn(target, "?"));
    for (*ret = 0; (int)*ret < OTLP_SIGNAL_COUNT; (*ret)++)
        if (slice_is(path, otlp_names(*ret)->path))
            return 0;
    return -ENOENT;
}

static int read_description(const struct http_head *head, struct payload *payload)
{
    if (find_signal(head->target, &payload->signal) < 0)
        return -ENOENT;
    if (!text_equal(head->method, "POST"))
        return -EPERM;
    payload->is_json = http_head_has_type(head, "application/json");
    if (http_head_count(head, "Content-Encoding") == 0)
        return 0;
    const char *encoding = http_head_single(head, "Content-Encoding");
    payload->is_gzipped = encoding && strcasecmp(encoding, "gzip") == 0;
    return payload->is_gzipped || (encoding && strcasecmp(encoding, "identity") == 0) ? 0
                                                                                      : -ENOTSUP;
}

static int take_payload(struct stream *client, const struct http_head *head, struct http_body *body,
                        int64_t deadline_ms)
{
    struct payload payload = { 0 };
    int r = read_description(head, &payload);
    if (r < 0)
        return r;
    if (body->framing == HTTP_BY_LENGTH && body->remaining > OTLP_PAYLOAD_BYTES_MAX)
        return -E2BIG;
    AUTO_BUFFER struct buffer content = buffer_with_limit(OTLP_PAYLOAD_BYTES_MAX);
    r = exchange_invite_body(client, head);
    if (r >= 0)
        r = exchange_read_body(client, body, deadline_ms, &content);
    if (r < 0)
        return r;
    if (receiver.link < 0)
        return -EPIPE;

    payload.body = buffer_slice(&content);
    AUTO_LOCK(&receiver.turn);
    return convert_and_relay(&payload);
}

static const char *status_of(int result)
{
    switch (-result) {
    case 0:
        return "200 OK";
    case ENOENT:
        return "404 Not Found";
    case EPERM:
        return "405 Method Not Allowed";
    case ETIMEDOUT:
        return "408 Request Timeout";
    case E2BIG:
    case EFBIG:
        return "413 Content Too Large";
    case ENOTSUP:
        return "415 Unsupported Media Type";
    case EPIPE:
        return "503 Service Unavailable";
    default:
        return "400 Bad Request";
    }
}

/* An empty response, or a google.rpc.Status with only its `message`, which is field 2. */
static char *format_answer(int result, bool is_json)
{
    if (result == 0)
        return string_copy(is_json ? "{}" : "");
    const char *message = status_of(result);
    return is_json ? string_format("{\"message\":\"%s\"}", message)
                   : string_format("\x12%c%s", (char)strlen(message), message);
}

/* Returns whether the connection can take another request. */
static bool serve_request(struct stream *client)
{
    int64_t deadline_ms = clock_monotonic_ms() + REQUEST_TIMEOUT_MS;
    AUTO_HTTP_HEAD struct http_head head = { 0 };
    struct http_body body = { 0 };
    int r = exchange_read_request(client, deadline_ms, &head, &body);
    if (r < 0 && r != -ETIMEDOUT)
        return false;
    if (r >= 0)
        r = take_payload(client, &head, &body, deadline_ms);

    bool is_json = http_head_has_type(&head, "application/json");
    AUTO_FREE char *content = format_answer(r, is_json);
    AUTO_FREE char *headers =
        string_format("Content-Type: application/%s\r\n%s", is_json ? "json" : "x-protobuf",
                      r == -EPERM ? "Allow: POST\r\n" : "");
    struct own_reply answer = {
        .status = status_of(r),
        .headers = headers,
        .body = slice_of_string(content),
        .omits_body = head.method && text_equal(head.method, "HEAD"),
        .keeps_alive = body.is_complete && http_head_keeps_alive(&head),
    };
    return exchange_answer(client, &answer) >= 0 && answer.keeps_alive;
}

void receiver_serve(struct stream *client, int64_t listener_id)
{
    (void)listener_id;
    while (stream_has_input(client, clock_monotonic_ms() + IDLE_TIMEOUT_MS) &&
           serve_request(client))
        continue;
}
