#include "gateway/proxy/tunnel.h"

#include <errno.h>

#include "gateway/network/greeting.h"
#include "gateway/network/opaque.h"
#include "gateway/proxy/refuse.h"
#include "gateway/proxy/upstream.h"
#include "gateway/tls/ca.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

static bool confirm(struct stream *client)
{
    return stream_write(client, slice_of_string("HTTP/1.1 200 Connection Established\r\n\r\n"),
                        clock_monotonic_ms() + IDLE_TIMEOUT_MS) == 0;
}

static bool carry_as_tcp(const struct proxy_request *request, struct traffic traffic)
{
    AUTO_DIALLING struct dialling dialling = { .traffic = traffic };
    if (upstream_dial(request->session, &dialling) < 0)
        return upstream_refuse(request, &dialling);
    confirm(request->session->client);
    opaque_carry(request->session, traffic, NULL);
    return false;
}

bool tunnel_open(struct proxy_request *request)
{
    struct session *session = request->session;
    if (session->is_tunnel)
        return refuse_as_malformed(request, "CONNECT inside a tunnel");
    if (!request->body.is_complete)
        return refuse_as_malformed(request, "CONNECT has a body");
    if (!authority_parse(slice_of_string(request->head.target), 0, &session->destination))
        return refuse_as_malformed(request, "the target of CONNECT is not a valid host:port");
    session->is_tunnel = true;
    session->uses_tls = session->is_upgraded = false;
    struct traffic plain = session_traffic(session, TRAFFIC_TCP);
    if (opaque_tcp_is_open(&plain))
        return carry_as_tcp(request, plain);
    session_upgrade(session);
    request->traffic.port = session->destination.port;
    stream_close(&session->upstream.stream);
    return upstream_connect(request) && confirm(session->client) && tunnel_accept_http(session);
}

static void tell_refused(const struct session *session, const char *why)
{
    struct traffic traffic = session_traffic(session, TRAFFIC_HTTP);
    AUTO_FREE char *text = string_format("the client of %s:%u %.512s", session->destination.host,
                                         session->destination.port, why);
    tell_problem(TELL_REFUSED, &traffic, text);
}

static bool accept_tls(struct session *session, int64_t deadline_ms)
{
    struct error err;
    int r = ca_accept_tls(session->client, session->destination.host, deadline_ms, &err);
    const char *name = ca_name_asked_for(session->client);
    struct authority asked;
    if (session->is_transparent && name &&
        !(authority_parse(slice_of_string(name), session->destination.port, &asked) &&
          authority_equal(&asked, &session->destination)))
        r = error_set(&err, -EPROTO, "it names another host, %.253s", name);
    if (r == -EPROTO) {
        error_prepend(&err, "failed in TLS with the gateway");
        tell_refused(session, err.text);
    }
    return r == 0;
}

/* Node tunnels http:// URLs too. Those requests are read and decided like any others. */
bool tunnel_accept_http(struct session *session)
{
    struct stream *client = session->client;
    int64_t deadline_ms = clock_monotonic_ms() + IDLE_TIMEOUT_MS;
    if (!stream_has_input(client, deadline_ms))
        return false;
    session->uses_tls = greeting_classify(client->input) == GREETING_TLS;
    if (session->uses_tls &&
        !(accept_tls(session, deadline_ms) && stream_has_input(client, deadline_ms)))
        return false;
    /* It gets its 400 as any malformed request does. */
    if (greeting_classify(client->input) == GREETING_OTHER)
        tell_refused(session, "does not speak HTTP/1.1; other protocols need a permit for "
                              "tcp:connect");
    return true;
}
