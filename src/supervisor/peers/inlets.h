/* Where the gateway's ingress listeners lead. The gateway names a listener and gets a connection,
 * so it never chooses a port in the box. Thread-safe. */
#pragma once

#include "supervisor/sandbox/sandbox.h"

struct inlet {
    int listener_id;
    struct launcher *launcher;
    int network; /* a namespace */
    uint16_t port;
    struct inlet *next;
};

/* The list only grows, and an item never changes, so it needs no lock. */
struct inlets {
    _Atomic(struct inlet *) first;
};

/* Takes ownership of its network. */
void inlets_add(struct inlets *inlets, struct inlet inlet);
void inlets_done(struct inlets *inlets);
/* Returns a non-blocking connection to the server in the box, or a negative errno. */
int inlets_connect(struct inlets *inlets, int64_t listener_id) MUST_CHECK;
