#include "gateway/proxy/session.h"

#include "gateway/settings.h"

struct session session_for(struct stream *client)
{
    static _Atomic int64_t sessions_begun;
    return (
        struct session){ .number = ++sessions_begun, .client = client, .upstream.stream.fd = -1 };
}

void session_done(struct session *session)
{
    stream_close(&session->upstream.stream);
}

void session_upgrade(struct session *session)
{
    if (!session->uses_tls && session->destination.port == HTTP_PORT &&
        settings_upgrades(session->destination.host)) {
        session->is_upgraded = true;
        session->destination.port = HTTPS_PORT;
    }
    session->uses_tls |= session->is_upgraded;
}

struct traffic session_traffic(const struct session *session, enum traffic_kind kind)
{
    return (struct traffic){ .kind = kind,
                             .connection = session->number,
                             .command_token = session->command_token,
                             .host = session->destination.host,
                             .port = session->destination.port };
}

void session_add_address(const struct session *session, struct traffic *traffic)
{
    traffic->ip = session->upstream.address.text;
    traffic->wrapper = session->upstream.address.wrapper;
}
