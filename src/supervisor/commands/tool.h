/* Starts a tool or a stdio server in a sandbox of its own. The caller has decided that it may. */
#pragma once

#include "supervisor/commands/runtime.h"
#include "supervisor/commands/tool_variables.h"
#include "supervisor/commands/workload.h"

struct tool_launch {
    const struct process *process; /* the agent's, for a program under its `exec` */
    const struct program_file *program;
    /* What follows a tool's command. All of argv for a program under `exec`, and for a server,
     * which takes only the values of its wildcards. */
    const struct strings *arguments;
    const char *directory;            /* canonical */
    struct shell_variables variables; /* optional */
    struct inheritance inheritance;
    const char *traceparent; /* optional */
};

struct tool {
    struct runtime *runtime;
    struct workload workload;
    struct view view;
    struct box_network own_network; /* a server's */
    struct egress_command *requests;
};

/* Call tool_done() on the zeroed `tool` either way. */
int tool_start(struct tool *tool, struct runtime *runtime, const struct tool_launch *launch,
               struct error *err) MUST_CHECK;
/* Kills what still runs. */
void tool_done(struct tool *tool);
#define AUTO_TOOL AUTO(tool_done)
