/* What a sandbox is for. The launcher and the mediator both follow it. */
#pragma once

#include <stdbool.h>

enum sandbox_profile {
    PROFILE_PROGRAM, /* the agent, a tool or a stdio server */
    PROFILE_SHELL,   /* one command, whose execs and builtins are decided */
    /* The same for all the commands of a run, with any program. Each command has a filter and a
     * mediator of its own, and they share the rest. */
    PROFILE_ENVIRONMENT,
};

static inline bool profile_runs_commands(enum sandbox_profile profile)
{
    return profile != PROFILE_PROGRAM;
}
