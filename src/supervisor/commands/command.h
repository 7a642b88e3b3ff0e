/* One run of an alias: its sandbox, and everything that starts from it. */
#pragma once

#include <stdatomic.h>

#include "supervisor/commands/connections.h"
#include "supervisor/commands/shell.h"
#include "supervisor/commands/shim_request.h"

struct command {
    struct shell *shell;
    struct workload workload;
    pthread_mutex_t starting;   /* held until `workload` is complete */
    char *text;                 /* the alias's arguments */
    struct strings environment; /* that its program was started with */
    const char *traceparent;
    atomic_bool awaits_interpreter; /* the next exec is Box's own, of the alias's interpreter */
    _Atomic pid_t first_process;    /* 0 until the first exec */
    struct connections stand_ins;
};

/* command.c: runs the alias's program and answers on `socket`. False if there is no such alias. */
bool command_run(struct shell *shell, int socket, struct shim_request *request);

/* command_hooks.c */
struct mediator_hooks command_hooks(struct command *command);

/* spawn.c: serves one stand-in. `context` is the command. */
void spawn_serve(void *context, int socket);
