/* `box init`: looks at a project, and writes a box for it. */
#pragma once

#include "cli/project.h"

struct init_request {
    struct box_choice choice; /* with no agent and no command, the first agent that is installed */
    struct strings command;   /* of an agent that has no preset */
    const char *directory;    /* NULL for the default place */
    bool is_offline, renews;
    /* The box is about to run: it needs its key now, and stdout is the agent's. */
    bool is_for_run;
};

/* A failure leaves nothing behind, and no file's content is ever lost. An unknown agent gives
 * -EINVAL_USAGE. */
int init_box(const struct project *project, const struct init_request *request, struct error *err)
    MUST_CHECK;
