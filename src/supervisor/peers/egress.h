/* The supervisor's side of the gateway: starts the `box-gateway` program and answers its questions
 * on threads of its own. The gateway parses the workload's traffic, so nothing it says is trusted.
 * Once egress_configure() has returned, every function may be called from any thread. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"
#include "lib/base/string_list.h"
#include "lib/wire/gateway.h"

struct authority;
struct config;
struct mcp_readers;
struct enforcer;
struct egress;
struct launcher;
struct egress_command;

/* Starts the gateway and returns at once. It makes its CA, the slowest step of a box's start, and
 * waits to be configured. It has its own session and ends when the calling thread does. Call
 * egress_stop() either way. */
int egress_start(struct egress **ret, struct error *err) MUST_CHECK;

struct egress_setup {
    /* These must outlive the gateway. */
    const struct config *config;
    struct enforcer *enforcer;
    struct mcp_readers *mcp;
    /* These stay the caller's. */
    int trust_dir;
    int receiver; /* where the OTLP receiver sends what it gets, or -1 */
};

/* The variables that hold secrets are handed over and wiped from this process's environment, so no
 * other thread may be reading it. It fills the two lists as setup_build() does. */
int egress_configure(struct egress *egress, const struct egress_setup *setup,
                     struct strings *placeholders, struct strings *disclosures, struct error *err)
    MUST_CHECK;

/* Waits until the credentials are checked and cert.pem is filled. egress_configure() has already
 * created that file and it is filled in place, so it may be mounted before this returns. */
int egress_wait_ready(struct egress *egress, struct error *err) MUST_CHECK;

/* Lets the gateway accept from a listening socket, which stays the caller's to close. Need not wait
 * for egress_wait_ready(). Returns an id above zero, or a negative errno. */
int egress_add_listener(struct egress *egress, enum control_type kind, int socket) MUST_CHECK;
/* Also closes the connections that came from it. */
void egress_remove_listener(struct egress *egress, int id);

/* Leads each connection to `socket`, a listener on the host, to `port` on the loopback of the
 * namespace `network`. Both descriptors stay the caller's. */
int egress_add_ingress(struct egress *egress, int socket, struct launcher *launcher, int network,
                       uint16_t port) MUST_CHECK;

/* For doorway.c: hands over one connect(), and reports one that the gateway had no room for. */
int egress_add_arrival(struct egress *egress, int listener_id, int channel) MUST_CHECK;
void egress_note_turned_away(struct egress *egress, const struct egress_command *command,
                             const struct authority *destination);

/* Becomes readable once the gateway has died or broken the protocol. Stays owned by `egress`. */
int egress_failure_fd(const struct egress *egress);
/* Says what happened, once that descriptor is readable. Returns a negative errno. */
int egress_describe_failure(struct egress *egress, struct error *err);

/* Lets the gateway finish its open streams, if any, and kills it without waiting further. From then
 * on nothing that egress_configure() was given is used. Accepts NULL. */
void egress_dismiss(struct egress *egress);
/* Ends the gateway, reaps it (so never wait for "any child") and frees everything. Accepts NULL. */
void egress_stop(struct egress *egress);
