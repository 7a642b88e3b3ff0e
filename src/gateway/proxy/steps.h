/* The steps of an exchange that have a file of their own. Unless its comment says otherwise, each
 * returns false once the request has been refused. */
#pragma once

#include "gateway/proxy/session.h"

/* Fills in the destination, the canonical target, the traffic and the route. */
bool request_locate(struct proxy_request *request) MUST_CHECK;

/* These two give a request what its route says: a credential, and the form that a backend wants.
 * The first comes before the decision, and the second once the head is complete. */
bool request_authorize(struct proxy_request *request) MUST_CHECK;
bool request_sign(struct proxy_request *request) MUST_CHECK;
/* For a request that got a 401. Returns whether it has a new secret, with which to go once more. */
bool request_renew_secret(struct proxy_request *request) MUST_CHECK;

/* Reads the whole body into the spool if it must be measured, signed or classified first. This and
 * the next also return false if the client is lost. */
bool request_body_gather(struct proxy_request *request) MUST_CHECK;
/* Sends 100 Continue if the client still waits for it. */
bool request_body_invite(struct proxy_request *request) MUST_CHECK;

/* Has the message to a remote MCP server decided, and leaves in the request the body and headers
 * that the server is to get. The gateway does not parse the message. */
bool mcp_message_decide(struct proxy_request *request) MUST_CHECK;

/* Sends a permitted request to its server and the reply to the client, and reports the outcome.
 * Returns whether the client's connection can take another request. */
bool relay_exchange(struct proxy_request *request) MUST_CHECK;

/* Answers a CONNECT. Where plain TCP is permitted, it carries the whole stream too. This and the
 * next start a session that has one destination, and return whether requests follow. */
bool tunnel_open(struct proxy_request *request) MUST_CHECK;
/* Waits for the client's first bytes, and accepts its TLS if that is what they are. */
bool tunnel_accept_http(struct session *session) MUST_CHECK;
