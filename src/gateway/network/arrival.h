/* Connections that a program makes straight to a host, knowing of no proxy. The supervisor has
 * trapped its connect(), and passes on the destination (lib/wire/gateway.h). */
#pragma once

#include "gateway/proxy/stream.h"

/* `client` starts as the socket to the supervisor, and becomes the program's connection. */
void arrival_serve(struct stream *client, int64_t listener_id);
