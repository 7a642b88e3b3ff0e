#pragma once

#include "gateway/proxy/session.h"

/* Serves one client of the proxy until its connection is of no further use. */
void proxy_serve(struct stream *client, int64_t listener_id);
/* The same for the supervisor, which has no TLS, and so may ask for an https:// URL. */
void proxy_serve_supervisor(struct stream *client, int64_t listener_id);
/* The same for a session that has its destination, and the first bytes of its client. */
void proxy_serve_transparent(struct session *session);
