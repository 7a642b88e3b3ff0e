/* The opening handshake of a WebSocket (RFC 6455, section 4). No I/O. A function that returns a
 * string returns what is wrong, or NULL. */
#pragma once

#include "lib/http/head.h"

const char *websocket_check_request(const struct http_head *request) MUST_CHECK;
/* `request` has passed its own check. */
const char *websocket_check_reply(const struct http_head *request, const struct http_head *reply)
    MUST_CHECK;
/* Puts back the two hop-by-hop headers that a handshake needs. */
void websocket_add_upgrade(struct http_head *head);
