#include "gateway/proxy/upstream.h"

#include <errno.h>

#include "gateway/network/ingress.h"
#include "gateway/proxy/dial.h"
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/refuse.h"
#include "gateway/settings.h"
#include "gateway/tls/tls_client.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static int64_t connect_deadline(void)
{
    return clock_monotonic_ms() + CONNECT_TIMEOUT_MS;
}

const struct authority *upstream_server(const struct upstream *upstream)
{
    return upstream->backend ? &upstream->backend->url.authority : &upstream->authority;
}

bool upstream_uses_tls(const struct session *session)
{
    return session->upstream.backend ? session->upstream.backend->url.uses_tls : session->uses_tls;
}

static bool needs_tunnel(const struct session *session, enum traffic_kind kind)
{
    if (session->upstream.backend)
        return upstream_uses_tls(session);
    return session->uses_tls || (session->is_tunnel && !session->is_transparent) ||
           kind == TRAFFIC_TCP;
}

static void append_proxy_credentials(const struct outer_proxy *proxy, struct buffer *out)
{
    if (!proxy || !proxy->credentials)
        return;
    AUTO_FREE char *encoded = base64_encode(slice_of_string(proxy->credentials));
    buffer_printf(out, "Proxy-Authorization: Basic %s\r\n", encoded);
}

static int open_tunnel(struct upstream *upstream, const struct outer_proxy *proxy,
                       struct error *err)
{
    AUTO_FREE char *authority = authority_format(upstream_server(upstream), 0);
    AUTO_BUFFER struct buffer text = buffer_with_limit(SETUP_MAX);
    buffer_printf(&text, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    append_proxy_credentials(proxy, &text);
    buffer_append_string(&text, "\r\n");

    AUTO_HTTP_HEAD struct http_head reply = { 0 };
    int r = stream_write(&upstream->stream, buffer_slice(&text), connect_deadline());
    if (r == 0)
        r = exchange_read_reply(&upstream->stream, connect_deadline(), &reply);
    if (r < 0)
        return error_system(err, r, "no answer to CONNECT");
    if (reply.status >= 300)
        return error_set(err, -ECONNREFUSED, "it answered CONNECT with %d", reply.status);
    return 0;
}

static int open_stream(struct upstream *upstream, const char *host, uint16_t port,
                       struct error *err)
{
    int fd = dial_host(host, port, connect_deadline(), err);
    if (fd < 0)
        return fd;
    upstream->stream = stream_of(fd);
    return 0;
}

static int dial_through(struct session *session, const struct outer_proxy *proxy, bool tunnels,
                        struct error *err)
{
    struct upstream *upstream = &session->upstream;
    int r = open_stream(upstream, proxy->authority.host, proxy->authority.port, err);
    if (r == 0) {
        upstream->proxy = tunnels ? NULL : proxy;
        r = tunnels ? open_tunnel(upstream, proxy, err) : 0;
    }
    if (r == 0)
        return 0;
    stream_close(&upstream->stream);
    return error_wrap(err, r, "connection to %s:%u through the operator's proxy failed",
                      upstream_server(upstream)->host, upstream_server(upstream)->port);
}

void dialling_done(struct dialling *dialling)
{
    received_verdict_done(&dialling->received);
}

static struct traffic traffic_to(const struct dialling *dialling, const struct ip_address *address)
{
    struct traffic traffic = dialling->traffic;
    traffic.ip = address->text;
    traffic.wrapper = address->wrapper;
    return traffic;
}

static bool may_dial(void *context, const struct ip_address *address)
{
    struct dialling *dialling = context;
    struct traffic traffic = traffic_to(dialling, address);
    dialling->met_ingress = ingress_listens_at(address);
    if (dialling->met_ingress)
        return false;
    dialling->is_denied = !ask_verdict(ASK_DIAL, &traffic, NULL, &dialling->received);
    dialling->upstream->rests_on_rule |= dialling->received.verdict.rests_on_rule;
    return !dialling->is_denied;
}

/* A plain stream's outcome comes at its end, with its bytes. */
static void has_dialled(void *context, const struct ip_address *address, bool failed)
{
    struct dialling *dialling = context;
    struct traffic traffic = traffic_to(dialling, address);
    if (!failed)
        dialling->upstream->address = *address;
    if (dialling->received.verdict.wants_outcome && (failed || traffic.kind != TRAFFIC_TCP))
        tell(TELL_DIALLED, &traffic, MESSAGE_NUMBERS(failed));
}

static int dial_directly(struct session *session, const char *host, struct dialling *dialling)
{
    const struct authority *destination = &session->destination;
    struct error *err = &dialling->err;
    struct dial_plan plan = { .context = dialling,
                              .may_dial = may_dial,
                              .has_dialled = has_dialled };
    int r = address_resolve(host, destination->port, &plan.addresses, err);
    if (r < 0)
        return r;
    plan.deadline_ms = connect_deadline();
    r = dial(&plan);
    if (r < 0)
        return error_system(err, r, "connection to %s:%u failed", destination->host,
                            destination->port);
    session->upstream.stream = stream_of(r);
    return 0;
}

/* The operator's proxy resolves a name itself, so the policy sees only a literal address. The
 * operator chose a backend, so for one of those it sees the destination and no address. */
static int dial_operators_server(struct session *session, const struct outer_proxy *proxy,
                                 const char *host, struct dialling *dialling)
{
    struct upstream *upstream = &session->upstream;
    struct ip_address address = { 0 };
    if (!upstream->backend)
        address_parse(host, &address);
    if (!may_dial(dialling, &address))
        return -ECONNREFUSED;
    struct error *err = &dialling->err;
    int r = proxy ? dial_through(session, proxy, needs_tunnel(session, dialling->traffic.kind), err)
                  : open_stream(upstream, host, upstream_server(upstream)->port, err);
    has_dialled(dialling, &address, r < 0);
    return r;
}

int upstream_dial(struct session *session, struct dialling *dialling)
{
    const struct authority *destination = &session->destination;
    struct upstream *upstream = &session->upstream;
    stream_close(&upstream->stream);
    *upstream = (struct upstream){ .stream = upstream->stream, .authority = *destination };
    if (dialling->traffic.kind != TRAFFIC_TCP)
        upstream->backend = settings_backend_for(destination);
    dialling->traffic.method = dialling->traffic.ip = dialling->traffic.wrapper = NULL;
    dialling->is_denied = !ask_verdict(ASK_LOOKUP, &dialling->traffic, NULL, &dialling->received);
    if (dialling->is_denied)
        return -ECONNREFUSED;

    dialling->upstream = upstream;
    const struct authority *server = upstream_server(upstream);
    bool is_local = text_equal(server->host, HOST_LOOPBACK_NAME);
    const char *host = is_local ? session->host_loopback ?: "127.0.0.1" : server->host;
    const struct outer_proxy *proxy =
        is_local ? NULL : settings_proxy_for(server, needs_tunnel(session, dialling->traffic.kind));
    int r = proxy || upstream->backend ? dial_operators_server(session, proxy, host, dialling)
                                       : dial_directly(session, host, dialling);
    if (r == 0 || dialling->is_denied)
        return r == 0 ? 0 : -ECONNREFUSED;
    if (dialling->met_ingress)
        r = error_set(&dialling->err, -ECONNREFUSED, "%s:%u is a port of the box's own ingress",
                      destination->host, destination->port);
    /* A failed dial has the record of its permit already. */
    tell_problem(dialling->met_ingress || r == -ENXIO ? TELL_REFUSED : TELL_FAILED,
                 &dialling->traffic, dialling->err.text);
    return r == -ENXIO ? -EHOSTUNREACH : r;
}

bool upstream_refuse(const struct proxy_request *request, const struct dialling *dialling)
{
    return dialling->is_denied ? refuse_as_told(request, &dialling->received.verdict)
                               : refuse_as_failed(request, dialling->err.text);
}

/* A server has nothing to say between requests, except that it is leaving. */
static bool is_open_and_quiet(struct stream *stream)
{
    return stream->fd >= 0 && stream->input.len == 0 && stream_try_read(stream) == -EAGAIN;
}

bool upstream_connect(const struct proxy_request *request)
{
    struct session *session = request->session;
    struct upstream *upstream = &session->upstream;
    if (authority_equal(&upstream->authority, &session->destination) &&
        is_open_and_quiet(&upstream->stream))
        return true;
    AUTO_DIALLING struct dialling dialling = { .traffic = request->traffic };
    return upstream_dial(session, &dialling) == 0 || upstream_refuse(request, &dialling);
}

int upstream_secure(struct session *session, struct error *err)
{
    struct upstream *upstream = &session->upstream;
    const struct authority *server = upstream_server(upstream);
    if (!upstream_uses_tls(session) || upstream->stream.tls)
        return 0;
    int r = tls_client_start(&upstream->stream, server->host, connect_deadline(), err);
    return r < 0 ? error_wrap(err, r, "TLS with %s:%u failed", server->host, server->port) : 0;
}

/* Many servers leave the body of a GET unread, and would take it for a request that nobody decided,
 * or for the start of one that swallows the next head, secret and all (RFC 9110, section 9.3.1). */
bool upstream_ends_with(const struct proxy_request *request)
{
    const char *method = request->head.method;
    return request->traffic.body_bytes > 0 && !text_is_one_of(method, "POST PUT PATCH");
}

void upstream_append_head(const struct proxy_request *request, struct buffer *out)
{
    const struct outer_proxy *proxy = request->session->upstream.proxy;
    const struct request_target *target = &request->target;
    buffer_printf(out, "%s %s%s%s%s%s HTTP/1.1\r\n", request->head.method, proxy ? "http://" : "",
                  proxy ? http_head_single(&request->head, "Host") : "",
                  buffer_string(&target->path), target->has_query ? "?" : "",
                  buffer_string(&target->query));
    http_head_append_headers(&request->head, out);
    append_proxy_credentials(proxy, out);
    buffer_append_string(out, upstream_ends_with(request) ? "Connection: close\r\n\r\n" : "\r\n");
}
