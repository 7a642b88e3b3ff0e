/* The inside of the launcher's handle and of the links to its processes, for sandbox.c. */
#pragma once

#include "lib/wire/launcher.h"
#include "supervisor/sandbox/spares.h"

#define SETUP_FAILED "containment setup failed during containment apply"

struct sandbox_backend {
    const char *name, *shortfalls;
    const struct mediator_backend *mediator;
    bool has_mounts;
};

struct launcher {
    const struct sandbox_backend *backend; /* NULL until it has chosen */
    struct backend_choice choice;
    pid_t pid;
    int socket;
    struct spares spares;
};

/* Has the launcher make a process, and returns the socket to it. */
int launcher_ask(struct launcher *launcher, enum wire_type type, const struct buffer *body,
                 struct error *err);

/* These receive the next answer, and turn WIRE_FAILED into an error. */
int link_receive(int socket, struct message *answer, struct error *err);
int link_expect(int socket, enum wire_type type, struct message *answer, struct error *err);
