/* Speaks HTTP/1.0 to the gateway, whose reply then has no chunks and ends with the connection. The
 * gateway adds the credential and TLS, and parses what the server really says. */
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/http/event_stream.h"
#include "lib/http/head.h"
#include "supervisor/run/schema_inquiry.h"

enum {
    CHUNK_BYTES = 64 * KIB,
    ERROR_BODY_SHOWN_MAX = 1024,
};

struct remote {
    struct endpoint endpoint;
    char *authority;
    struct sockaddr_un gateway;
    char *session;
    int signals;
};

struct post {
    const struct remote *remote;
    const struct inquiry_message *message;
    int socket;
    int64_t deadline_ms;
    struct buffer input;
    struct http_head head;
};

static void post_done(struct post *post)
{
    fd_close(&post->socket);
    buffer_done(&post->input);
    http_head_done(&post->head);
}

int schema_find_endpoint(const struct route *route, struct endpoint *ret, struct error *err)
{
    for (size_t i = 0; i < route->destination_count; i++) {
        const struct destination *destination = &route->destinations[i];
        if (destination->subdomains)
            continue;
        unsigned port = destination->port ?: 443;
        bool has_path = destination->path_match != PATH_MATCH_ANY && destination->path[0] == '/';
        *ret = (struct endpoint){ destination->host, port, has_path ? destination->path : "/mcp",
                                  port == 443 || route->secret.source != SECRET_NONE };
        return 0;
    }
    return error_set(err, -EINVAL, "each of its destinations is a wildcard; add its exact host");
}

/* Returns how much was read, which is zero at the end. */
static int read_more(struct post *post, struct error *err)
{
    struct pollfd events[2] = { { post->socket, POLLIN, 0 } };
    int r = schema_wait(events, ARRAY_LEN(events), post->remote->signals, post->deadline_ms,
                        post->message->method, err);
    if (r < 0)
        return r;
    uint8_t *room = buffer_reserve(&post->input, CHUNK_BYTES);
    if (!room)
        return error_set(err, -E2BIG, "a reply is larger than %zu MiB", FRAME_BYTES_MAX / MIB);
    r = or_errno(read(post->socket, room, CHUNK_BYTES));
    if (r > 0)
        buffer_commit(&post->input, (size_t)r);
    return r > 0 ? r : 0;
}

static int send_and_read_head(struct post *post, struct slice request, struct error *err)
{
    int r = file_write_all(post->socket, request), len;
    if (r < 0)
        return error_system(err, r, "cannot reach the gateway");
    size_t scanned = 0;
    while ((len = http_head_measure(buffer_slice(&post->input), &scanned)) == 0)
        if ((r = read_more(post, err)) <= 0)
            return r < 0 ? r : error_set(err, -ECONNRESET, "the connection closed with no reply");
    http_head_done(&post->head);
    post->head = (struct http_head){ 0 };
    if (len < 0 || http_reply_parse(slice_of(post->input.data, (size_t)len), &post->head))
        return error_set(err, -EBADMSG, "the reply is not HTTP");
    buffer_drop_front(&post->input, (size_t)len);
    return 0;
}

static int send_request(struct post *post, struct error *err)
{
    const struct remote *remote = post->remote;
    const struct inquiry_message *message = post->message;
    post->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (post->socket < 0 ||
        connect(post->socket, (const struct sockaddr *)&remote->gateway, sizeof(remote->gateway)))
        return error_system(err, -errno, "cannot reach the gateway");
    bool uses_tls = remote->endpoint.uses_tls;
    if (uses_tls) {
        AUTO_FREE char *tunnel = string_format("CONNECT %s HTTP/1.1\r\n\r\n", remote->authority);
        int r = send_and_read_head(post, slice_of_string(tunnel), err);
        if (r < 0 || post->head.status != 200)
            return r;
    }
    AUTO_BUFFER struct buffer text = buffer_with_limit(2 * (size_t)FRAME_BYTES_MAX);
    buffer_printf(&text,
                  "POST %s%s%s HTTP/1.0\r\nHost: %s\r\nContent-Type: application/json\r\n"
                  "Accept: application/json, text/event-stream\r\nContent-Length: %zu\r\n"
                  "User-Agent: strands-box/" BOX_VERSION "\r\nMcp-Method: %s\r\n",
                  uses_tls ? "" : "http://", uses_tls ? "" : remote->authority,
                  remote->endpoint.path, remote->authority, message->text.len, message->method);
    if (message->version)
        buffer_printf(&text, "MCP-Protocol-Version: %s\r\n", message->version);
    if (remote->session)
        buffer_printf(&text, "Mcp-Session-Id: %s\r\n", remote->session);
    buffer_append_string(&text, "\r\n");
    buffer_append(&text, message->text.ptr, message->text.len);
    return send_and_read_head(post, buffer_slice(&text), err);
}

static int read_events(struct post *post, struct buffer *reply, struct error *err)
{
    struct event_reader events = { .event = buffer_with_limit(FRAME_BYTES_MAX) };
    bool is_found = false;
    int r;
    do {
        struct slice input = buffer_slice(&post->input);
        while (!is_found && event_reader_take(&events, &input)) {
            buffer_truncate(reply, 0);
            event_append_data(reply, buffer_slice(&events.event));
            buffer_truncate(&events.event, 0);
            is_found = inquiry_is_reply(post->message, buffer_slice(reply), NULL);
        }
        buffer_truncate(&post->input, 0);
    } while ((r = is_found ? 0 : read_more(post, err)) > 0);
    buffer_done(&events.event);
    return r < 0 || is_found ? r
                             : error_set(err, -ECONNRESET, "its stream ended with no reply to %s",
                                         post->message->method);
}

static int read_whole(struct post *post, struct buffer *reply, struct error *err)
{
    int r;
    while ((r = read_more(post, err)) > 0)
        ;
    if (r < 0)
        return r;
    const struct inquiry_message *message = post->message;
    struct slice body = buffer_slice(&post->input);
    /* A server with no handshake refuses one with 400 or 404, and an error in the body. */
    int status = post->head.status;
    if (message->id_key && status != 401 && status != 403 && inquiry_is_reply(message, body, NULL))
        return buffer_append(reply, body.ptr, body.len) ? 0 : error_set(err, -E2BIG, "too large");
    return error_set(err, -EPROTO, "%s to %s%s got status %d and no reply: %.*s", message->method,
                     post->remote->authority, post->remote->endpoint.path, status,
                     ERROR_BODY_SHOWN_MAX, buffer_string(&post->input));
}

static int exchange(void *context, const struct inquiry_message *message, struct buffer *reply,
                    struct error *err)
{
    struct remote *remote = context;
    AUTO(post_done)
    struct post post = { remote, message, -1, clock_monotonic_ms() + LISTING_PAGE_WAIT_MS,
                         .input = buffer_with_limit(FRAME_BYTES_MAX) };
    int r = send_request(&post, err);
    if (r < 0)
        return r;
    const char *session = http_head_single(&post.head, "Mcp-Session-Id");
    if (session && !remote->session)
        remote->session = string_copy(session);
    if (!message->id_key && post.head.status < 300)
        return 0;
    const char *type = http_head_single(&post.head, "Content-Type");
    return message->id_key && type && text_starts_with(type, "text/event-stream")
               ? read_events(&post, reply, err)
               : read_whole(&post, reply, err);
}

static int listen_for_gateway(struct runtime *runtime, struct sockaddr_un *address,
                              struct error *err)
{
    *address = (struct sockaddr_un){ .sun_family = AF_UNIX };
    /* No broker listens there, and no server's view has it. */
    strncpy(address->sun_path, runtime->broker_socket, sizeof(address->sun_path) - 1);
    unlink(address->sun_path);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int r = listener < 0 || bind(listener, (struct sockaddr *)address, sizeof(*address)) < 0 ||
                    listen(listener, 1) < 0
                ? or_errno(-1)
                : egress_add_listener(runtime->egress, EGRESS_LISTENER_SUPERVISOR, listener);
    return r < 0 ? error_system(err, r, "cannot reach the gateway") : r;
}

int schema_ask_remote(struct runtime *runtime, const struct route *route, int signals,
                      struct listing *listing, struct error *err)
{
    struct remote remote = { .signals = signals };
    int r = schema_find_endpoint(route, &remote.endpoint, err);
    int listener_id = r < 0 ? r : listen_for_gateway(runtime, &remote.gateway, err);
    if (listener_id < 0)
        return listener_id;
    const char *host = remote.endpoint.host;
    remote.authority = strchr(host, ':') ? string_format("[%s]:%u", host, remote.endpoint.port)
                                         : string_format("%s:%u", host, remote.endpoint.port);
    r = inquiry_list_tools(&(struct inquiry_transport){ exchange, &remote, "2025-06-18" }, listing,
                           err);
    egress_remove_listener(runtime->egress, listener_id);
    free(remote.authority);
    free(remote.session);
    return r;
}
