/* Streams whose bytes the gateway does not read: plain TCP, and a WebSocket after its handshake.
 * Such a stream may last for hours, so the policy is asked again whenever it may have changed its
 * mind, before another byte passes. */
#pragma once

#include "gateway/proxy/session.h"

/* Maps the supervisor's count of changes to the policy and its history, and closes `fd`. */
int opaque_watch_changes(int fd) MUST_CHECK;

/* It moves whenever a verdict may have changed. An upload under way looks at it too. */
uint64_t opaque_count_changes(void);

/* Whether a rule permits plain TCP to the destination. It decides nothing. */
bool opaque_tcp_is_open(const struct traffic *traffic) MUST_CHECK;

/* Carries the session's two streams until they end, and reports how many bytes passed. `handshake`
 * is the verdict on a WebSocket's, or NULL. */
void opaque_carry(struct session *session, struct traffic traffic,
                  const struct gateway_verdict *handshake);
