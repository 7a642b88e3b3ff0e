/* Which of the shell's variables a tool gets, and which it must not run without. */
#pragma once

#include "config/config.h"

/* Lists of NAME=value. What is offered, and is in neither of the others, the command line has set.
 */
struct shell_variables {
    const struct strings
        *declared; /* the agent's `env`, which Codex exports anew in each command */
    const struct strings *at_start; /* of the command */
    const struct strings *offered;  /* to the tool */
};

/* Adds to the tool's `environment` what `table` inherits. Refuses if the command line set a
 * variable that the tool would not get, unless the table's `inherit_env` leaves it out. */
int tool_inherit_variables(const struct process_table *table, struct shell_variables shell,
                           struct strings *environment, struct error *err) MUST_CHECK;
