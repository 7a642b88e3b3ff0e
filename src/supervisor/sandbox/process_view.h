/* The views of the agent, the tools and the stdio servers, and how they are disclosed. */
#pragma once

#include "supervisor/commands/runtime.h"
#include "supervisor/sandbox/libraries.h"

/* Follows the links to each tool's and server's program and finds its libraries, once, before the
 * workload can change any of them. */
void resolve_tool_views(struct runtime *runtime);

/* These add to an unfinished view. */
void view_add_agent(struct view *view, const struct runtime *runtime);
/* `process` is the agent's for a `program` that runs under one of its `exec` entries. */
void view_add_tool(struct view *view, struct runtime *runtime, const struct process *process,
                   const struct program_file *program, const char *directory);
/* Adds the system's trees, less whatever of the operator's or Box's lies in them. It comes after
 * the grants. */
void view_add_public_system(struct view *view, struct runtime *runtime);
/* Lets a program be run and read with no decision, with the libraries that it needs. */
void view_add_program(struct view *view, const struct program_file *program,
                      struct library_search *search);

/* Prints the grants and the runtime minimum of each tool and server, then the agent's. */
void disclose_sandboxes(const struct processes *processes);
