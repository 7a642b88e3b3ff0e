#include "gateway/proxy/upstream.h"

#include <errno.h>

#include "gateway/credentials/base64.h"
#include "gateway/proxy/dial.h"
#include "gateway/proxy/exchange.h"
#include "gateway/proxy/refuse.h"
#include "gateway/settings.h"
#include "gateway/tls/tls_client.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static int64_t connect_deadline(void)
{
    return clock_monotonic_ms() + CONNECT_TIMEOUT_MS;
}

static bool needs_tunnel(const struct session *session)
{
    return session->is_tunnel || session->uses_tls;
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
    AUTO_FREE char *authority = authority_format(&upstream->authority, 0);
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

static int dial_through(struct session *session, const struct outer_proxy *proxy, struct error *err)
{
    struct upstream *upstream = &session->upstream;
    int r = dial_host(proxy->authority.host, proxy->authority.port, connect_deadline(), err);
    if (r >= 0) {
        upstream->stream = stream_of(r);
        upstream->proxy = needs_tunnel(session) ? NULL : proxy;
        r = needs_tunnel(session) ? open_tunnel(upstream, proxy, err) : 0;
    }
    if (r == 0)
        return 0;
    stream_close(&upstream->stream);
    return error_wrap(err, r, "connection to %s:%u through the operator's proxy failed",
                      upstream->authority.host, upstream->authority.port);
}

/* The decisions on one connection's addresses. */
struct dialling {
    struct upstream *upstream;
    struct dial_plan plan;
    struct traffic traffic;
    struct decision decision; /* the latest */
    bool is_denied;
};

static void dialling_done(struct dialling *dialling)
{
    decision_done(&dialling->decision);
}

static bool may_dial(void *context, const struct ip_address *address)
{
    struct dialling *dialling = context;
    dialling->traffic.ip = address->text;
    dialling->is_denied = !ask_connect(ASK_DIAL, &dialling->traffic, &dialling->decision);
    return !dialling->is_denied;
}

static void has_dialled(void *context, const struct ip_address *address, bool failed)
{
    struct dialling *dialling = context;
    dialling->traffic.ip = address->text;
    if (!failed)
        memcpy(dialling->upstream->ip, address->text, sizeof(address->text));
    if (dialling->decision.ruling.wants_outcome)
        tell_dialled(&dialling->traffic, failed);
}

static bool decide_and_dial(const struct proxy_request *request, struct dialling *dialling)
{
    struct session *session = request->session;
    const struct authority *destination = &session->destination;
    const struct outer_proxy *proxy = settings_proxy_for(destination, needs_tunnel(session));
    struct dial_plan *plan = &dialling->plan;
    *plan =
        (struct dial_plan){ .context = dialling, .may_dial = may_dial, .has_dialled = has_dialled };
    struct error err;
    int r = -EACCES;
    if (proxy) {
        /* The operator's proxy resolves a name itself, so only a literal address is known here. */
        address_parse(destination->host, &plan->addresses.items[0]);
        if (may_dial(dialling, &plan->addresses.items[0])) {
            r = dial_through(session, proxy, &err);
            has_dialled(dialling, &plan->addresses.items[0], r < 0);
        }
    } else {
        if (address_resolve(destination->host, destination->port, &plan->addresses, &err) < 0)
            return refuse_as_failed(request, TELL_REFUSED, err.text);
        plan->deadline_ms = connect_deadline();
        r = dial(plan);
        if (r >= 0)
            session->upstream.stream = stream_of(r);
        else
            r = error_system(&err, r, "connection to %s:%u failed", destination->host,
                             destination->port);
    }
    return r >= 0 || (dialling->is_denied ? refuse_as_ruled(request, &dialling->decision.ruling)
                                          : refuse_as_failed(request, TELL_FAILED, err.text));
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
    stream_close(&upstream->stream);
    *upstream = (struct upstream){ .stream = upstream->stream, .authority = session->destination };

    AUTO(dialling_done)
    struct dialling dialling = { .upstream = upstream, .traffic = request->traffic };
    dialling.traffic.method = dialling.traffic.ip = NULL;
    if (!ask_connect(ASK_LOOKUP, &dialling.traffic, &dialling.decision))
        return refuse_as_ruled(request, &dialling.decision.ruling);
    return decide_and_dial(request, &dialling);
}

int upstream_secure(struct session *session, struct error *err)
{
    struct upstream *upstream = &session->upstream;
    if (!session->uses_tls || upstream->stream.tls)
        return 0;
    int r = tls_client_start(&upstream->stream, upstream->authority.host, connect_deadline(), err);
    if (r < 0)
        return error_wrap(err, r, "TLS with %s:%u failed", upstream->authority.host,
                          upstream->authority.port);
    return 0;
}

/* Many servers leave the body of a GET unread, and would take it for a request that nobody decided,
 * or for the start of one that swallows the next head, secret and all (RFC 9110, section 9.3.1). */
bool upstream_ends_with(const struct proxy_request *request)
{
    const char *method = request->head.method;
    return request->traffic.body_bytes > 0 && !text_equal(method, "POST") &&
           !text_equal(method, "PUT") && !text_equal(method, "PATCH");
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
