/* Leads a sandbox's TCP connections to the gateway, for programs that know of no proxy.
 *
 * This steers and does not confine: a box's network has only loopback, so a connect() that is not
 * led here goes nowhere. */
#pragma once

#include <sys/socket.h>

#include "lib/wire/loopback.h"
#include "supervisor/peers/commands.h"
#include "supervisor/peers/egress.h"

/* One network's way to the gateway. */
struct doorway;

/* Takes `listener`, a TCP socket on that network's loopback. The connections end when the gateway's
 * listener `listener_id` is removed. */
struct doorway *doorway_new(struct egress *egress, int listener, int listener_id) MUST_CHECK;
/* Accepts NULL. */
void doorway_free(struct doorway *doorway);

/* If the socket was led to the gateway, gives the address that it asked for, and returns its
 * length. Otherwise returns 0. Accepts a NULL doorway. */
socklen_t doorway_find_destination(struct doorway *doorway, int socket,
                                   union loopback_address *ret);

/* One connect() of a sandbox. */
struct departure {
    struct doorway *doorway;
    const struct egress_command *command; /* or NULL */
    pid_t process;
    int socket;
    const struct sockaddr *address;
    socklen_t address_len;
    bool is_disguised; /* the socket is one of lib/wire/loopback.h, */
    int network;       /* in this network */

    bool is_for_host; /* nothing in the box listens on this port of its loopback */
    int channel;      /* -1 until the gateway has been asked */
    int64_t patience_ends_ms;
    bool has_answer; /* it comes once, and what follows it may be interrupted too */
    int answer;
};

void departure_done(struct departure *departure);

/* Whether it starts a TCP connection. */
bool departure_is_new_tcp(const struct departure *departure);
/* Makes the connection, and gives connect()'s result. After -EINTR, call it again. */
int departure_attempt(struct departure *departure) MUST_CHECK;
