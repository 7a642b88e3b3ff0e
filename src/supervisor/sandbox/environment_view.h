/* What `[shell] programs = "any"` adds to views. */
#pragma once

#include "supervisor/commands/runtime.h"

/* For the commands: the toolchains, and the parts of /etc that programs in /usr need. */
void view_add_toolchains(struct view *view, const struct processes *processes);
void view_add_system_settings(struct view *view);
/* Gives the terminal that the agent already has a name, for ttyname(3) to find. */
void view_add_operator_terminal(struct view *view);

/* For the agent: makes each program on its PATH a link to the alias that runs it as a command. */
void view_add_program_aliases(struct view *view, const struct runtime *runtime);
