/* Ports of the host that lead to servers in the box. */
#pragma once

#include "supervisor/commands/runtime.h"

/* Binds the port and has the gateway serve it, for the rest of the run. `network` is the agent's,
 * or NULL for the one that commands share. It may be called at any time, from any thread. */
int ingress_open(struct runtime *runtime, const struct network *network,
                 const struct ingress *ingress, struct error *err) MUST_CHECK;
/* Opens those of box.toml. */
int ingress_open_declared(struct runtime *runtime, const struct network *agents, struct error *err)
    MUST_CHECK;

void ingress_disclose(const struct ingress *ingress);
