/* Ports of the host that lead to a server in the box. */
#pragma once

#include "gateway/proxy/stream.h"
#include "lib/url/address.h"

/* Remembers where a listening socket of the host is bound. */
void ingress_note_listener(int socket);
/* Whether a connection to `address` would arrive at one of them. */
bool ingress_listens_at(const struct ip_address *address);

void ingress_serve(struct stream *client, int64_t listener_id);
