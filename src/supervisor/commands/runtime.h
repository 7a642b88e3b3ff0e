/* What every sandbox of a run is started with. The supervisor fills in the first members and calls
 * runtime_init(); from then on any thread may use it. */
#pragma once

#include <pthread.h>

#include "config/process.h"
#include "supervisor/files/mediator.h"
#include "supervisor/peers/commands.h"
#include "supervisor/peers/egress.h"
#include "supervisor/records/seen_paths.h"
#include "supervisor/records/telemetry.h"
#include "supervisor/sandbox/host_sockets.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/sandbox/trust.h"
#include "supervisor/state/box_dir.h"

enum {
    PORT_PROXY,
    PORT_RECEIVER,
    PORT_NAME_SERVER,
    PORT_DOORWAY, /* the supervisor accepts from this one */
    PORT_COUNT
};

/* A loopback network on which the gateway listens. */
struct box_network {
    struct network network;
    int listener_ids[PORT_COUNT];
};
#define BOX_NETWORK_NONE ((struct box_network){ .network = NETWORK_NONE })

/* The part of a tool's or a server's view that resolve_tool_views() settles. */
struct resolved_view {
    const struct process *process; /* the agent's, for the programs under its `exec` */
    struct view view;
};

struct runtime {
    const struct config *config;
    const struct processes *processes;
    const struct box_dir *box_dir;
    struct launcher *launcher;
    struct enforcer *enforcer;
    struct telemetry *telemetry;
    struct mcp_readers *mcp;
    struct egress *egress;
    uint32_t operator_umask;
    struct host_sockets sockets;

    char *shim;
    char *preloaded; /* the library that programs outside the shell load */
    char *certificate;
    char *broker_socket;
    int landlock_abi;
    uint16_t ports[PORT_COUNT];               /* the same in every network */
    struct strings placeholders, disclosures; /* of the gateway's routes */
    struct mediator_rules rules;
    struct seen_paths absences;
    int held_config;
    int held_policy;
    struct resolved_view *resolved_views;
    size_t resolved_view_count;

    /* Made when first needed. */
    pthread_mutex_t lock;
    struct box_network shared_network;
    struct view system_view;
    struct trust_stores trust;
};

/* Configures the gateway too, which takes the secrets out of this process's environment. `receiver`
 * is as for egress_configure(). */
int runtime_init(struct runtime *runtime, int receiver, struct error *err) MUST_CHECK;
/* Also ends the readers and the enforcer, and dismisses the gateway and the launcher. Accepts a
 * zeroed runtime. */
void runtime_done(struct runtime *runtime);

/* A network is made in two steps, so that other work can go on meanwhile. */
int runtime_request_network(struct runtime *runtime, struct box_network *network, struct error *err)
    MUST_CHECK;
int runtime_connect_network(struct runtime *runtime, struct box_network *network, struct error *err)
    MUST_CHECK;
void runtime_close_network(struct runtime *runtime, struct box_network *network);
/* The one that the shell and the tools share. */
int runtime_shared_network(struct runtime *runtime, const struct network **ret, struct error *err)
    MUST_CHECK;

/* Adds the variables of the proxy, the CA, telemetry and `sockets`. With a `command`, the proxy URL
 * says whose it is. */
void runtime_add_variables(const struct runtime *runtime, const struct egress_command *command,
                           const struct path_list *sockets, struct strings *variables);
