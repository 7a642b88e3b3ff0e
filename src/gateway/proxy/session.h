/* One client's connection to the proxy, and the request that it is making. Each has a thread to
 * itself, and at most one connection to a server, which no other client ever shares. */
#pragma once

#include "gateway/credentials/credential.h"
#include "gateway/credentials/sigv4.h"
#include "gateway/proxy/ask.h"
#include "gateway/proxy/http_body.h"
#include "gateway/proxy/spool.h"
#include "gateway/proxy/stream.h"
#include "lib/url/address.h"
#include "lib/url/request_target.h"

enum {
    /* For a whole head, and for each part of a request's body. */
    IDLE_TIMEOUT_MS = 300 * 1000,
    /* For each dial and each TLS handshake. */
    CONNECT_TIMEOUT_MS = 15 * 1000,
};

struct upstream {
    struct stream stream;
    struct authority authority;
    struct ip_address address;       /* empty if the operator's proxy resolves the name */
    const struct rerouting *backend; /* set if that takes the authority's place */
    const struct outer_proxy *proxy; /* set if requests go to it, and not through a tunnel */
    bool rests_on_rule; /* as the verdict on any of the addresses that were tried did */
    bool was_used;
};

struct session {
    int64_t number;
    struct stream *client;
    char command_token[COMMAND_TOKEN_LEN + 1];
    bool is_supervisor;
    bool is_tunnel;               /* it has one destination */
    bool is_transparent;          /* a tunnel that no CONNECT asked for */
    const char *host_loopback;    /* the address, if the client asked for it in its own network */
    bool uses_tls;                /* towards the destination */
    bool is_upgraded;             /* to TLS and its port, from the client's plain HTTP */
    struct authority destination; /* of the tunnel, or of the current request */
    struct upstream upstream;
};

struct session session_for(struct stream *client);
void session_done(struct session *session);
#define AUTO_SESSION AUTO(session_done)
/* Applies `upgrade_http` to the destination of a client that speaks plain HTTP. */
void session_upgrade(struct session *session);
/* It points into the session. */
struct traffic session_traffic(const struct session *session, enum traffic_kind kind);
/* Adds the address that the session is connected to. */
void session_add_address(const struct session *session, struct traffic *traffic);

struct proxy_request {
    struct session *session;
    struct http_head head;
    struct http_body body; /* what is still to come from the client */
    struct request_target target;
    struct traffic traffic;
    bool keeps_alive;
    bool awaits_invitation; /* Expect: 100-continue */
    bool is_mcp;
    bool has_switched;  /* the server has accepted its WebSocket */
    bool is_unanswered; /* the exchange that has just ended was Box's own */

    const struct credential *credential; /* or NULL */
    struct attached_secret secret;
    bool has_renewed_secret;
    struct aws_keys aws_keys;
    struct sigv4_request signature;

    bool is_spooled;
    struct spool spool;
    struct received_verdict received;
    uint64_t changes_seen; /* of opaque_count_changes(), before the policy was last asked */
};
