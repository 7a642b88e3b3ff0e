/* The steps of an exchange, in order. Each returns whether to go on; if not, it has answered. */
#include "gateway/proxy/proxy.h"

#include "gateway/network/opaque.h"
#include "gateway/proxy/authorize.h"
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/locate.h"
#include "gateway/proxy/mcp_message.h"
#include "gateway/proxy/refuse.h"
#include "gateway/proxy/relay.h"
#include "gateway/proxy/request_body.h"
#include "gateway/proxy/tunnel.h"
#include "gateway/proxy/upstream.h"
#include "gateway/proxy/websocket.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static void request_done(struct proxy_request *request)
{
    if (request->received.verdict.mcp_watch)
        tell(END_MCP_WATCH, NULL, MESSAGE_NUMBERS(request->received.verdict.mcp_watch));
    http_head_done(&request->head);
    request_target_done(&request->target);
    attached_secret_done(&request->secret);
    aws_keys_done(&request->aws_keys);
    spool_done(&request->spool);
    received_verdict_done(&request->received);
}

/* The user name in a shell command's proxy URL says whose stderr a refusal belongs on. */
static void note_command(struct session *session, const struct http_head *head)
{
    const char *value = http_head_single(head, "Proxy-Authorization");
    AUTO_BUFFER struct buffer decoded = buffer_with_limit(HTTP_HEAD_MAX);
    if (!value || !http_basic_decode(value, &decoded))
        return;
    struct slice password = buffer_slice(&decoded), user;
    if (slice_take_until(&password, ':', &user) && user.len == COMMAND_TOKEN_LEN)
        memcpy(session->command_token, user.ptr, user.len);
}

static bool check_websocket(struct proxy_request *request)
{
    static const char plain[] = "a WebSocket without TLS needs a permit for tcp:connect";
    static const char of_mcp[] = "a WebSocket to an MCP server's host cannot be inspected";
    request->traffic.kind = TRAFFIC_WEBSOCKET;
    const char *problem = websocket_check_request(&request->head);
    if (problem)
        return refuse_as_malformed(request, problem);
    problem = !request->traffic.intercepted ? plain : request->is_mcp ? of_mcp : NULL;
    return !problem || refuse_by_check(request, NULL, problem);
}

static bool keep_to_this_hop(struct proxy_request *request)
{
    struct http_head *head = &request->head;
    if (http_head_lists(head, "Upgrade", "websocket") && !check_websocket(request))
        return false;
    request->keeps_alive = http_head_keeps_alive(head);
    if (http_head_lists(head, "Expect", "100-continue")) {
        request->awaits_invitation = !head->is_1_0 && !request->body.is_complete;
        http_head_remove(head, "Expect");
    }
    http_head_remove_hop_by_hop(head);
    if (request->traffic.kind == TRAFFIC_WEBSOCKET)
        websocket_add_upgrade(head);
    return true;
}

/* Some servers obey these, and would take a request that was permitted as a download for a change.
 * Those that pass headers on as variables cannot tell `_` from `-`. */
static bool overrides_method(const struct proxy_request *request)
{
    static const char *const names[] = { "X-HTTP-Method-Override", "X-HTTP-Method",
                                         "X-Method-Override" };
    for (size_t i = 0; i < request->head.header_count; i++) {
        AUTO_FREE char *name = string_copy(request->head.headers[i].name);
        for (char *at = name; (at = strchr(at, '_'));)
            *at = '-';
        for (size_t j = 0; j < ARRAY_LEN(names); j++)
            if (strcasecmp(name, names[j]) == 0)
                return true;
    }
    return request_target_has(&request->target, "_method", "", true);
}

static bool check_method(const struct proxy_request *request)
{
    static const char why[] = "a GET or HEAD may not override its method; use the method itself";
    bool is_download = text_is_one_of(request->head.method, "GET HEAD");
    return !is_download || !overrides_method(request) || refuse_by_check(request, NULL, why);
}

static bool decide(struct proxy_request *request)
{
    session_add_address(request->session, &request->traffic);
    request->traffic.reuses_connection = request->session->upstream.was_used;
    request->changes_seen = opaque_count_changes();
    if (request->is_mcp)
        return mcp_message_decide(request);
    return ask_request(&request->traffic, NULL, slice_of("", 0), 0, &request->received) ||
           refuse_as_told(request, &request->received.verdict);
}

/* The destination and the length are set last, so that no header of the client's can undo them. */
static bool complete_head(struct proxy_request *request)
{
    struct http_head *head = &request->head;
    const struct gateway_verdict *verdict = &request->received.verdict;
    if (*verdict->traceparent && http_head_count(head, "traceparent") == 0)
        http_head_set(head, "traceparent", verdict->traceparent);
    if (request->credential || verdict->mcp_watch)
        http_head_set(head, "Accept-Encoding", "identity");
    AUTO_FREE char *host =
        authority_format(upstream_server(&request->session->upstream),
                         upstream_uses_tls(request->session) ? HTTPS_PORT : HTTP_PORT);
    http_head_set(head, "Host", host);
    if (request->body.framing != HTTP_NO_BODY || request->traffic.body_bytes > 0)
        http_head_set_length(head, (uint64_t)request->traffic.body_bytes);
    return request_sign(request);
}

static bool send_on(struct proxy_request *request)
{
    /* The server may have tired of waiting while the user was asked. */
    if (upstream_connect(request) && complete_head(request) && request_body_invite(request))
        return relay_exchange(request);
    if (request->received.verdict.wants_outcome)
        tell(TELL_EXCHANGED, &request->traffic, MESSAGE_NUMBERS(true, 0));
    return false;
}

static bool forward(struct proxy_request *request)
{
    if (!request_locate(request) || !keep_to_this_hop(request) || !check_method(request) ||
        !upstream_connect(request) || !request_authorize(request) || !request_body_gather(request))
        return false;
    int64_t body_bytes = request->traffic.body_bytes;
    bool goes_on;
    do {
        request->traffic.body_bytes = body_bytes;
        request->is_unanswered = false;
        /* The server may have tired of waiting while the body was spooled. */
        goes_on = (!request->is_spooled || upstream_connect(request)) && decide(request) &&
                  send_on(request);
    } while (request->is_unanswered);
    if (goes_on && request->has_switched)
        opaque_carry(request->session, request->traffic, &request->received.verdict);
    return goes_on && !request->has_switched;
}

static bool serve_request(struct session *session)
{
    AUTO(request_done)
    struct proxy_request request = {
        .session = session,
        .spool = spool_empty(),
        .traffic = session_traffic(session, TRAFFIC_HTTP),
    };
    if (exchange_read_request(session->client, clock_monotonic_ms() + IDLE_TIMEOUT_MS,
                              &request.head, &request.body) < 0)
        return false;
    if (!session->is_tunnel)
        note_command(session, &request.head);
    return text_equal(request.head.method, "CONNECT") ? tunnel_open(&request) : forward(&request);
}

static void serve(struct session *session)
{
    while (serve_request(session))
        ;
}

void proxy_serve(struct stream *client, int64_t listener_id)
{
    (void)listener_id;
    AUTO_SESSION struct session session = session_for(client);
    serve(&session);
}

void proxy_serve_supervisor(struct stream *client, int64_t listener_id)
{
    (void)listener_id;
    AUTO_SESSION struct session session = session_for(client);
    session.is_supervisor = true;
    serve(&session);
}

void proxy_serve_transparent(struct session *session)
{
    if (tunnel_accept_http(session))
        serve(session);
}
