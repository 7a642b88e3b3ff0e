/* The box's name server. It looks nothing up: each name gets a made-up address, which stands for
 * that name until the run ends. */
#pragma once

#include "gateway/proxy/stream.h"
#include "lib/url/url.h"

/* Answers one datagram from a non-blocking socket. */
void names_serve(int socket);
/* Answers each message of a connection (RFC 1035, section 4.2.2). */
void names_serve_stream(struct stream *client, int64_t listener_id);

/* If the host is a made-up address, puts its name in its place. */
void names_restore(struct authority *destination);
