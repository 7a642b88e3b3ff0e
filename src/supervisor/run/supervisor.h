/* The supervisor runs one box from start to end.
 *
 * It holds the operator's file access, the policy and the history, and no capability. It distrusts
 * every sandbox and the gateway, and takes from them only paths and small typed messages. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/string_list.h"

struct run_request {
    const char *config_file;
    const struct strings *arguments; /* to follow the agent's command */
    const char
        *directory; /* canonical, or NULL; the agent starts there if it is in the workspace */
    /* What names this box on a command line, and the same where plain words are paths. */
    const char *choice_words, *choice_options;
    /* Called once the box is locked, before any workload starts. The paths are canonical. */
    void (*prepare_home)(const char *workspace, const char *operator_home, const char *box_home);
};

/* Returns the agent's exit status, or a negative errno if Box refused or failed. */
int supervisor_run(const struct run_request *request, struct error *err) MUST_CHECK;

/* Makes the checks of supervisor_run() and lists every grant. Creates and starts nothing. */
int supervisor_check(const char *config_file, struct error *err) MUST_CHECK;
