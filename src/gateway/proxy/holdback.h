/* Lets the gateway reset a connection that is a Unix socket in disguise (lib/wire/loopback.h).
 *
 * Such a socket is reset only if it is closed with input unread. So the last byte that has come
 * always stays in the kernel's queue, and the supervisor sends a first one that means nothing. */
#pragma once

#include "lib/base/buffer.h"

struct holdback;

/* Reads what the supervisor has sent ahead of the client's bytes. NULL on failure. */
struct holdback *holdback_new(int socket);
/* Call it before the socket is closed. Accepts NULL. */
void holdback_free(struct holdback *holdback, bool resets);

/* As recv(2), with a negative errno. */
int holdback_receive(struct holdback *holdback, void *room, size_t len) MUST_CHECK;
/* The socket itself always polls as readable. This does so when there may be something new. */
int holdback_news(const struct holdback *holdback);
/* A BIO that reads through it, or NULL. */
struct bio_st *holdback_new_bio(struct holdback *holdback);
