/* The agents that `box init` knows. */
#pragma once

#include "cli/init/plan.h"

struct key_source {
    const char *variable;
    const char *header;
};

struct agent_kind {
    const char *name; /* the verb's argument */
    const char *program;
    const char *summary; /* the comment on `command` */
    const char *npm_package;
    const char *native_program; /* beneath a node_modules, for when `program` is a script */

    const char *url_variable; /* NULL for an agent with no model */
    const char *default_url;
    struct key_source keys[4]; /* the first that is set counts; ends in an empty one */

    /* Adds to the plan, whose `command` holds the program. */
    void (*configure)(struct plan *plan);
};

/* NULL for an unknown name. */
const struct agent_kind *agent_kind_named(const char *name);
/* The first agent on the operator's PATH, or else the shell. */
const struct agent_kind *agent_kind_installed(void);
