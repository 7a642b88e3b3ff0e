/* Both directions move at once, because a server may answer before it has read the whole request.
 * Neither reads more until what it last read has been written, which is all the back-pressure. */
#include "gateway/proxy/relay.h"

#include <errno.h>
#include <poll.h>

#include "gateway/network/opaque.h"
#include "gateway/proxy/authorize.h"
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/refuse.h"
#include "gateway/proxy/reply.h"
#include "gateway/proxy/upstream.h"
#include "gateway/proxy/websocket.h"

enum {
    BATCH_LEN = 64 * KIB,
    UPLOAD_BUFFER_MAX = SETUP_MAX, /* a head, with a secret of any size */
    /* A client without TLS that has stopped sending may still be reading. */
    HALF_CLOSED_TIMEOUT_MS = 60 * 1000,
};

struct http_relay {
    struct proxy_request *request;
    struct stream *client, *server;
    struct pollfd client_wait, server_wait;
    bool client_has_closed;
    bool client_is_lost;

    struct buffer upload;
    struct slice unsent_upload;
    uint64_t body_len_taken;
    uint64_t body_len_sent;
    bool upload_has_begun;
    bool upload_is_over;
    bool upload_is_denied;
    struct received_verdict review;

    struct reply reply;
    struct slice unsent_reply;
    size_t head_scanned;
    int interim_replies;
    bool server_has_spoken;
    bool keeps_server;
    bool has_head;
    bool reply_has_begun; /* for the client */
    bool reply_is_read;
    bool outcome_is_told;
    bool is_repeated; /* with a new secret, as the same request to the policy */
    struct error *err;
};

static void relay_done(struct http_relay *relay)
{
    buffer_done(&relay->upload);
    reply_done(&relay->reply);
    received_verdict_done(&relay->review);
}

/* With a reply, the whole length is reported even if the rest is still on its way: a budget on
 * bytes must not depend on how early a server answers. */
static void tell_outcome(struct http_relay *relay)
{
    if (relay->outcome_is_told || !relay->request->received.verdict.wants_outcome)
        return;
    relay->outcome_is_told = true;
    struct traffic traffic = relay->request->traffic;
    if (!relay->has_head)
        traffic.body_bytes = (int64_t)relay->body_len_sent;
    int status = relay->has_head ? relay->reply.head.status : 0;
    tell(TELL_EXCHANGED, &traffic, MESSAGE_NUMBERS(!relay->upload_has_begun, status));
}

static int lose_client(struct http_relay *relay)
{
    relay->client_is_lost = true;
    return -ECONNABORTED;
}

static bool body_is_taken(const struct http_relay *relay)
{
    const struct proxy_request *request = relay->request;
    return request->is_spooled ? relay->body_len_taken == request->spool.len
                               : request->body.is_complete;
}

/* Adds to `upload` whatever of the body is at hand. */
static int take_body(struct http_relay *relay)
{
    struct proxy_request *request = relay->request;
    size_t old_len = relay->upload.len;
    struct slice piece = { 0 };
    int r = request->is_spooled
                ? spool_read(&request->spool, relay->body_len_taken, BATCH_LEN, &relay->upload)
                : http_body_take(&request->body, &relay->client->input, &piece);
    buffer_append(&relay->upload, piece.ptr, piece.len);
    if (r < 0)
        return error_system(relay->err, r, "cannot read the request's body back");
    relay->body_len_taken += relay->upload.len - old_len;
    relay->unsent_upload = buffer_slice(&relay->upload);
    return 0;
}

/* Bytes that come after the decision may be those of a secret that has been read since. */
static bool upload_may_go_on(struct http_relay *relay)
{
    struct proxy_request *request = relay->request;
    uint64_t count = opaque_count_changes();
    if (request->is_spooled || count == request->changes_seen)
        return true;
    request->changes_seen = count;
    received_verdict_done(&relay->review);
    relay->upload_is_denied =
        !ask_verdict(ASK_REVIEW, &request->traffic, MESSAGE_NUMBERS(false, false), &relay->review);
    return !relay->upload_is_denied;
}

/* Each step returns 1 if it should be called again at once, or 0 to wait for what it has noted. */
static int step_upload(struct http_relay *relay)
{
    if (relay->upload_is_over)
        return 0;
    int r = stream_try_write(relay->server, &relay->unsent_upload);
    relay->upload_has_begun |= relay->unsent_upload.len < relay->upload.len || r == -EAGAIN;
    if (r == -EAGAIN) {
        relay->server_wait.events |= relay->server->write_waits_for;
        return 0;
    }
    if (r == 0)
        relay->body_len_sent = relay->body_len_taken;
    /* A server that has stopped reading may still have answered. */
    relay->upload_is_over = r < 0 || body_is_taken(relay);
    if (relay->upload_is_over)
        return 0;

    buffer_truncate(&relay->upload, 0);
    if (!relay->request->is_spooled && relay->client->input.len == 0) {
        r = stream_try_read(relay->client);
        if (r == -EAGAIN) {
            relay->client_wait.events |= relay->client->read_waits_for;
            return 0;
        }
        if (r <= 0)
            return lose_client(relay);
    }
    r = upload_may_go_on(relay) ? take_body(relay) : -EACCES;
    return r < 0 ? r : 1;
}

static const char *accept_head(struct http_relay *relay, struct slice text)
{
    struct reply *reply = &relay->reply;
    const char *problem = http_reply_parse(text, &reply->head);
    if (problem)
        return problem;
    struct proxy_request *request = relay->request;
    if (reply->head.status == 101) {
        problem = request->traffic.kind == TRAFFIC_WEBSOCKET
                      ? websocket_check_reply(&request->head, &reply->head)
                      : "it switches protocols";
        request->has_switched = !problem;
        if (problem)
            return problem;
    } else if (reply->head.status < 200) {
        http_head_done(&reply->head);
        return ++relay->interim_replies > INTERIM_REPLIES_MAX ? "too many 1xx replies precede it"
                                                              : NULL;
    }
    relay->is_repeated = reply->head.status == 401 && request_renew_secret(request);
    if (relay->is_repeated)
        return "it turns the secret down";
    relay->has_head = true;
    tell_outcome(relay);
    if (reply->head.status == 407 && relay->request->session->upstream.proxy)
        return "the operator's proxy answered with 407";
    /* No rule on http:request has seen it. */
    if (request->traffic.kind == TRAFFIC_WEBSOCKET && reply->head.status / 100 == 2)
        return "it serves the WebSocket handshake as a plain request";
    problem = http_reply_body(&reply->head, strcmp(relay->request->head.method, "HEAD") == 0,
                              &reply->body);
    if (problem)
        return problem;
    relay->keeps_server = request->has_switched || (http_head_keeps_alive(&reply->head) &&
                                                    reply->body.framing != HTTP_UNTIL_CLOSE);
    reply_begin(reply);
    return NULL;
}

static int consume_heads(struct http_relay *relay)
{
    struct slice *input = &relay->server->input, text;
    while (!relay->has_head) {
        int len = http_head_measure(*input, &relay->head_scanned);
        if (len == 0)
            break;
        relay->head_scanned = 0;
        const char *problem = len > 0 && slice_take(input, (size_t)len, &text)
                                  ? accept_head(relay, text)
                                  : "its head is too large, or is not HTTP";
        if (problem)
            return error_set(relay->err, -EBADMSG, "the server's reply is unusable: %s", problem);
    }
    return 0;
}

static int end_reply(struct http_relay *relay)
{
    relay->reply_is_read = true;
    return reply_add(&relay->reply, slice_of("", 0), SCRUB_ENDED, relay->err);
}

static int consume_input(struct http_relay *relay)
{
    struct reply *reply = &relay->reply;
    int r = consume_heads(relay);
    if (r < 0 || !relay->has_head)
        return r;
    while (r == 0 && !reply->body.is_complete && relay->server->input.len > 0) {
        struct slice piece;
        if (http_body_take(&reply->body, &relay->server->input, &piece) < 0)
            return error_set(relay->err, -EBADMSG, "the server's reply has a malformed chunk");
        r = reply_add(reply, piece, SCRUB_FLOWING, relay->err);
    }
    return r == 0 && reply->body.is_complete ? end_reply(relay) : r;
}

/* Reads until there is a batch to write, or the server pauses. Returns 1 in the second case. */
static int read_reply(struct http_relay *relay)
{
    struct reply *reply = &relay->reply;
    while (!relay->reply_is_read && reply->out.len < BATCH_LEN / 2) {
        int r = stream_try_read(relay->server);
        if (r == -EAGAIN) {
            r = relay->has_head ? reply_add(reply, slice_of("", 0), SCRUB_PAUSED, relay->err) : 0;
            return r < 0 ? r : 1;
        }
        if (r == 0 && relay->has_head && reply->body.framing == HTTP_UNTIL_CLOSE)
            return end_reply(relay);
        if (r <= 0)
            return error_set(relay->err, -ECONNRESET, "the connection to the server ended %s",
                             relay->server_has_spoken ? "within the reply" : "without a reply");
        relay->server_has_spoken = true;
        r = consume_input(relay);
        if (r < 0)
            return r;
    }
    return 0;
}

static int step_reply(struct http_relay *relay)
{
    bool server_paused = false;
    if (relay->unsent_reply.len == 0) {
        buffer_truncate(&relay->reply.out, 0);
        int r = read_reply(relay);
        if (r < 0)
            return r;
        server_paused = r == 1;
        if (!relay->reply.is_withheld)
            relay->unsent_reply = buffer_slice(&relay->reply.out);
        relay->reply_has_begun |= relay->unsent_reply.len > 0;
    }
    int r = stream_try_write(relay->client, &relay->unsent_reply);
    if (r == -EAGAIN) {
        relay->client_wait.events |= relay->client->write_waits_for;
        return 0;
    }
    if (r < 0)
        return lose_client(relay);
    if (server_paused)
        relay->server_wait.events |= relay->server->read_waits_for;
    return !server_paused && !relay->reply_is_read;
}

/* Only an unfinished upload is timed: a reply may take as long as it likes. */
static int wait_for_peers(struct http_relay *relay)
{
    if (relay->upload_is_over && !relay->client_has_closed)
        relay->client_wait.events |= POLLRDHUP;
    struct pollfd waits[] = { relay->client_wait, relay->server_wait };
    waits[0].fd = relay->client->fd;
    waits[1].fd = waits[1].events ? relay->server->fd : -1;
    int timeout_ms = relay->client_has_closed ? HALF_CLOSED_TIMEOUT_MS
                     : relay->upload_is_over  ? -1
                                              : IDLE_TIMEOUT_MS;
    if (stream_poll(relay->client, waits, ARRAY_LEN(waits), timeout_ms) == 0)
        return error_set(relay->err, -ETIMEDOUT, "the exchange stalled for %d seconds",
                         timeout_ms / 1000);
    relay->client_has_closed |= (waits[0].revents & POLLRDHUP) != 0;
    if ((waits[0].revents & (POLLHUP | POLLERR)) ||
        (relay->client_has_closed && relay->client->tls))
        return lose_client(relay);
    return 0;
}

static int run(struct http_relay *relay)
{
    upstream_append_head(relay->request, &relay->upload);
    int r = take_body(relay);
    while (r == 0) {
        relay->client_wait.events = relay->server_wait.events = 0;
        int uploading = step_upload(relay);
        int replying = uploading < 0 ? uploading : step_reply(relay);
        if (replying < 0)
            return replying;
        if (relay->reply_is_read && relay->unsent_reply.len == 0 &&
            (relay->upload_is_over || !relay->keeps_server))
            return 0;
        if (!uploading && !replying)
            r = wait_for_peers(relay);
    }
    return r;
}

static bool give_up(struct http_relay *relay, int code, bool server_was_reused)
{
    const struct proxy_request *request = relay->request;
    if (relay->client_is_lost)
        return false;
    if (relay->upload_is_denied && !relay->reply_has_begun)
        return refuse_as_told(request, &relay->review.verdict);
    if (relay->upload_is_denied) {
        stream_break_off(relay->client);
        return false;
    }
    /* The server may have closed an idle connection just as it was reused. Clients know whether to
     * try again when that happens to them, so it is passed on as it is. */
    if (code == -ECONNRESET && server_was_reused && !relay->server_has_spoken)
        return false;
    tell_problem(TELL_FAILED, &request->traffic, relay->err->text);
    if (code != -EPERM && !relay->reply_has_begun)
        return refuse_as_failed(request, relay->err->text);
    if (!relay->reply_has_begun)
        return refuse_with(request, "403 Forbidden", "response blocked by egress control");
    /* A length or chunks show by themselves that something is missing. */
    if (!relay->reply.is_chunked && http_head_count(&relay->reply.head, "Content-Length") == 0)
        stream_break_off(relay->client);
    return false;
}

bool relay_exchange(struct proxy_request *request)
{
    struct session *session = request->session;
    struct error err;
    AUTO(relay_done)
    struct http_relay relay = { .request = request,
                                .client = session->client,
                                .server = &session->upstream.stream,
                                .upload = buffer_with_limit(UPLOAD_BUFFER_MAX),
                                .reply = reply_to(request),
                                .err = &err };
    bool server_was_reused = session->upstream.was_used;
    session->upstream.was_used = true;
    int r = upstream_secure(session, &err);
    if (r == 0)
        r = run(&relay);
    if (relay.is_repeated) {
        stream_close(relay.server);
        if (upstream_connect(request))
            return relay_exchange(request);
        relay.has_head = relay.client_is_lost = true; /* it has had its answer */
    }
    tell_outcome(&relay);
    request->is_unanswered = r == -EALREADY || (r == 0 && relay.reply.is_withheld);
    const char *mcp_session = http_head_single(&relay.reply.head, "Mcp-Session-Id");
    if (session->is_supervisor && mcp_session)
        http_head_set(&request->head, "Mcp-Session-Id", mcp_session);

    if (r < 0 || !relay.keeps_server || upstream_ends_with(request) ||
        relay.body_len_sent != (uint64_t)request->traffic.body_bytes)
        stream_close(relay.server);
    if (r < 0 && !request->is_unanswered)
        return give_up(&relay, r, server_was_reused);
    return relay.reply.keeps_client && request->body.is_complete;
}
