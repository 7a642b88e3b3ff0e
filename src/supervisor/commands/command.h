/* One run of an alias: its sandbox, and everything that starts from it. */
#pragma once

#include <stdatomic.h>

#include "lib/sys/connections.h"
#include "supervisor/commands/shell.h"
#include "supervisor/commands/shim_request.h"

struct command {
    struct shell *shell;
    struct workload workload;
    LIST_ENTRY(command) link;
    int socket;                 /* to its alias */
    char *text;                 /* the alias's arguments */
    struct strings environment; /* that its program was started with */
    const char *traceparent;
    atomic_bool awaits_interpreter; /* the next exec is Box's own, of the alias's interpreter */
    _Atomic pid_t first_process;    /* 0 until the first exec */
    struct connections stand_ins;
};

/* command.c: serves one alias, of an interpreter or of an MCP server. `context` is the shell. */
void command_serve(void *context, int socket);

/* roster.c. Entering waits while the roster is closed. */
void roster_enter(struct command *command);
void roster_leave(struct command *command);
/* Makes new commands wait, gives the others `patience_ms` to end, and lists those that remain. */
void roster_close(struct shell *shell, int patience_ms, struct strings *remaining);
/* Makes each command's alias look gone to it, and waits until all have left. */
void roster_dismiss(struct shell *shell);
void roster_open(struct shell *shell);

/* command_hooks.c */
struct mediator_hooks command_hooks(struct command *command);

/* spawn.c: serves one stand-in. `context` is the command. */
void spawn_serve(void *context, int socket);
