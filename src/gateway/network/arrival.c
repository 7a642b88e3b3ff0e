#include "gateway/network/arrival.h"

#include <stdio.h>

#include "gateway/network/greeting.h"
#include "gateway/network/ingress.h"
#include "gateway/network/names.h"
#include "gateway/network/opaque.h"
#include "gateway/proxy/proxy.h"
#include "gateway/proxy/upstream.h"
#include "lib/base/clock.h"

enum {
    /* A client that says nothing for so long is taken to be waiting for its server's greeting. */
    GREETING_TIMEOUT_MS = 3000
};

static bool read_destination(struct session *session, bool *ret_is_probe)
{
    AUTO_MESSAGE struct message message = { 0 };
    if (message_receive(session->client->fd, KIB, &message) < 0)
        return false;
    const char *address = message_get_string(&message.reader);
    bool is_for_host = message_get_number(&message.reader);
    *ret_is_probe = message_get_number(&message.reader);
    snprintf(session->command_token, sizeof(session->command_token), "%s",
             message_get_string(&message.reader));
    struct authority *destination = &session->destination;
    if (!authority_parse(slice_of_string(address), 0, destination))
        return false;
    if (is_for_host) {
        session->host_loopback = strchr(destination->host, ':') ? "::1" : "127.0.0.1";
        memcpy(destination->host, HOST_LOOPBACK_NAME, sizeof(HOST_LOOPBACK_NAME));
    }
    names_restore(destination);
    return true;
}

/* Gives connect() its result. It may have stopped waiting and succeeded, so a failure can still
 * find a connection, which is then reset. Returns whether there is one to serve. */
static bool answer_and_take_over(struct stream *client, int code)
{
    AUTO_MESSAGE struct message message = { 0 };
    int ignored = message_send(client->fd, (uint32_t)-code, NULL, NULL, 0);
    (void)ignored;
    if (message_receive(client->fd, 0, &message) < 0 || message.fd_count != 1 ||
        stream_replace_socket(client, message.fds[0]) < 0 || stream_meet_client(client) < 0)
        return false;
    if (code < 0)
        stream_break_off(client);
    return code == 0;
}

/* A program that polls for its own server must not be sent round to it, nor be reported. */
static bool is_own_ingress(const struct session *session)
{
    struct ip_addresses found;
    struct error ignored;
    return session->host_loopback &&
           address_resolve(session->host_loopback, session->destination.port, &found, &ignored) ==
               0 &&
           ingress_listens_at(&found.items[0]);
}

static void serve_as_tcp(struct session *session, struct traffic traffic, bool is_connected)
{
    AUTO_DIALLING struct dialling dialling = { .traffic = traffic };
    int r = is_own_ingress(session) ? -ECONNREFUSED : upstream_dial(session, &dialling);
    if (is_connected && r < 0)
        stream_break_off(session->client);
    bool has_client = is_connected || answer_and_take_over(session->client, r);
    if (r == 0 && has_client)
        opaque_carry(session, traffic, NULL);
    else if (r == 0)
        tell(TELL_STREAM_ENDED, &traffic, MESSAGE_NUMBERS(0, 0));
}

static bool is_for_web(const struct session *session)
{
    return session->destination.port == HTTP_PORT || session->destination.port == HTTPS_PORT;
}

/* Browsers connect to the web's ports long before they have anything to say, and a probe that hangs
 * up has had its answer. */
static bool speaks_http(struct session *session, bool is_probe)
{
    struct stream *client = session->client;
    bool is_web_port = is_for_web(session);
    int64_t deadline_ms =
        clock_monotonic_ms() + (is_web_port ? IDLE_TIMEOUT_MS : GREETING_TIMEOUT_MS);
    enum greeting greeting;
    while ((greeting = greeting_classify(client->input)) == GREETING_INCOMPLETE) {
        int r = stream_read(client, deadline_ms);
        if (r <= 0)
            return (is_web_port || (is_probe && r != -ETIMEDOUT)) && client->input.len == 0;
    }
    return greeting != GREETING_OTHER;
}

/* ssh, mail, and common databases and queues. */
static bool is_port_without_http(uint16_t port)
{
    static const uint16_t ports[] = { 22,   25,   465,  587,  1433, 1521,  3306,
                                      5432, 5672, 6379, 9042, 9092, 11211, 27017 };
    for (size_t i = 0; i < ARRAY_LEN(ports); i++)
        if (ports[i] == port)
            return true;
    return false;
}

static bool http_is_open(const struct session *session)
{
    struct traffic traffic = session_traffic(session, TRAFFIC_HTTP);
    AUTO_RECEIVED_VERDICT struct received_verdict received = { 0 };
    return ask_verdict(ASK_IS_OPEN, &traffic, NULL, &received);
}

/* Decides, dials and hangs up. A request dials anew, once it is known whether it has TLS. */
static int knock_as_http(const struct session *session)
{
    AUTO_SESSION struct session trial = *session;
    trial.uses_tls = session->destination.port != HTTP_PORT; /* so that a proxy dials too */
    AUTO_DIALLING struct dialling dialling = { .traffic = session_traffic(&trial, TRAFFIC_HTTP) };
    return upstream_dial(&trial, &dialling);
}

/* An HTTP client can be told in words why it is refused, but only if its connect() succeeds. Any
 * other client is better served by the truth from connect() itself. */
void arrival_serve(struct stream *client, int64_t listener_id)
{
    (void)listener_id;
    AUTO_SESSION struct session session = session_for(client);
    session.is_tunnel = session.is_transparent = true;
    bool is_probe;
    if (!read_destination(&session, &is_probe))
        return;
    is_probe |= is_port_without_http(session.destination.port);
    struct traffic traffic = session_traffic(&session, TRAFFIC_TCP);
    if (session.host_loopback || opaque_tcp_is_open(&traffic) ||
        (is_probe && !is_for_web(&session) && !http_is_open(&session)))
        serve_as_tcp(&session, traffic, false);
    else if (!answer_and_take_over(client, is_probe ? knock_as_http(&session) : 0))
        return;
    /* No rule permits plain TCP, so this is for the record, or for someone who can approve it. */
    else if (!speaks_http(&session, is_probe))
        serve_as_tcp(&session, traffic, true);
    else if (client->input.len > 0)
        proxy_serve_transparent(&session);
    /* It has left without a word, and may think that the host is open. */
    else if (!is_probe && !http_is_open(&session))
        (void)knock_as_http(&session);
}
