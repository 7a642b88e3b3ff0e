/* Starts the agent, and serves it until it ends. */
#pragma once

#include "supervisor/commands/workload.h"
#include "supervisor/operator/desk.h"
#include "supervisor/run/job.h"
#include "supervisor/state/box_socket.h"

struct agent {
    struct runtime *runtime;
    const char *directory;
    struct box_network network;
    struct view view;
    struct shell shell;
    struct box_socket broker; /* answers the aliases */
    struct strings environment;
    struct desk desk;
    struct workload workload;
};

/* Binds the broker's socket and starts to build the sandbox. The agent will start in
 * `directory` if that is in its workspace; it may be NULL. Call agent_done() either way. */
int agent_prepare(struct agent *agent, struct runtime *runtime, const char *directory,
                  struct error *err) MUST_CHECK;
/* Returns its exit status. `arguments` follow the table's command. */
int agent_run(struct agent *agent, struct job *job, const struct strings *arguments,
              const struct inheritance *inheritance, struct error *err) MUST_CHECK;
/* Accepts a zeroed agent. */
void agent_done(struct agent *agent);
