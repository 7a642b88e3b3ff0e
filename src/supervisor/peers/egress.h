/* The supervisor's side of the gateway: starts the `box-gateway` program and answers its questions
 * on threads of its own. The gateway parses the workload's traffic, so nothing it says is trusted.
 * Once egress_configure() has returned, every function may be called from any thread. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"
#include "lib/base/string_list.h"

struct authority;
struct config;
struct mcp_readers;
struct enforcer;
struct egress;
struct launcher;
struct egress_command;

/* What can be checked without starting anything: each secret's variable, each AWS profile, the
 * operator's proxy and CA variables. Changes nothing, and contacts nobody. */
int egress_check(const struct config *config, struct strings *disclosures, struct error *err)
    MUST_CHECK;

/* Adds the absolute paths of the files that aws:// routes read, whether or not they exist. */
void egress_list_secret_files(const struct config *config, struct strings *paths);

/* Starts the gateway and returns at once. It makes its CA, the slowest step of a box's start, and
 * waits to be configured. It has its own session and ends when the calling thread does. */
int egress_start(struct egress **ret, struct error *err) MUST_CHECK;

/* The variables that hold secrets are handed over and wiped from this process's environment, so no
 * other thread may be reading it. `config`, `enforcer` and `mcp` must outlive `egress`.
 * `trust_dir` is a directory, and `receiver_socket` (or -1) is where the OTLP receiver sends what
 * it gets; both stay the caller's. */
int egress_configure(struct egress *egress, const struct config *config, struct enforcer *enforcer,
                     struct mcp_readers *mcp, int trust_dir, int receiver_socket, struct error *err)
    MUST_CHECK;

/* Adds NAME=placeholder for each env:// route, and AWS's example keys if a route signs. */
void egress_add_placeholders(const struct egress *egress, struct strings *environment);

/* Adds the lines for the start-up disclosure: the operator's proxy and CA settings, if any. */
void egress_add_disclosures(const struct egress *egress, struct strings *lines);

/* Waits until the credentials are checked and cert.pem is filled. egress_configure() has already
 * created that file and it is filled in place, so it may be mounted before this returns. */
int egress_wait_ready(struct egress *egress, struct error *err) MUST_CHECK;

enum egress_listener_kind {
    EGRESS_LISTENER_PROXY,
    EGRESS_LISTENER_RECEIVER,
    EGRESS_LISTENER_NAME_SERVER, /* a datagram socket */
    /* A proxy for this process, which has no TLS: its tunnels carry plain HTTP, and the gateway
     * alone speaks TLS to the server. */
    EGRESS_LISTENER_SUPERVISOR,
};

/* Lets the gateway accept from a listening socket, which stays the caller's to close. Need not wait
 * for egress_wait_ready(). Returns an id above zero, or a negative errno. */
int egress_add_listener(struct egress *egress, enum egress_listener_kind kind, int socket)
    MUST_CHECK;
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

/* Refusals of the command's requests are printed on a duplicate of `stderr_fd`. `traceparent` may
 * be NULL. Costs no message to the gateway. */
struct egress_command *egress_register_command(struct egress *egress, int stderr_fd,
                                               const char *traceparent) MUST_CHECK;
/* What the operator is shown when asked about its requests. Call it at most once. */
void egress_command_set_words(struct egress_command *command, const struct strings *words);
/* The user name in the command's proxy URL. Any password will do. */
const char *egress_command_token(const struct egress_command *command);
/* Waits a moment for its refusals to be printed, and prints no more. The token stays valid. */
void egress_command_close_stderr(struct egress_command *command);
void egress_unregister_command(struct egress_command *command);

/* Becomes readable once the gateway has died or broken the protocol. Stays owned by `egress`. */
int egress_failure_fd(const struct egress *egress);
/* Says what happened, once that descriptor is readable. Returns a negative errno. */
int egress_describe_failure(struct egress *egress, struct error *err);

/* Lets the gateway finish its open streams, if any, and kills it without waiting further. From then
 * on nothing that egress_configure() was given is used. Accepts NULL. */
void egress_dismiss(struct egress *egress);
/* Ends the gateway, reaps it (so never wait for "any child") and frees everything. Accepts NULL. */
void egress_stop(struct egress *egress);
