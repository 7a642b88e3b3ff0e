#pragma once

#include "gateway/proxy/stream.h"

/* Serves one client of the proxy until its connection is of no further use. */
void proxy_serve(struct stream *client);
/* The same for the supervisor, whose tunnels use TLS towards the server alone. */
void proxy_serve_supervisor(struct stream *client);
