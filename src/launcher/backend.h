/* What sets one back end apart, in the launcher and in each sandbox's PID 1 or keeper. */
#pragma once

#include <sys/socket.h>

#include "launcher/launcher.h"
#include "lib/wire/run_limits.h"

struct launcher_backend {
    /* In the launcher. `start` returns whether it limits processes, perhaps in another process. */
    bool (*start)(const struct run_limits *limits);
    void (*stop)(void); /* optional; once every sandbox has gone */
    unsigned long sandbox_namespaces, network_namespaces;

    /* In a process of its own, which network.c ends. Only `connect` returns a failure. */
    int (*make_network)(void);
    int (*listen)(int network, uint16_t port);
    int (*connect)(int network, sa_family_t family, uint16_t port);

    /* In a PID 1. Completes the enclosure. `network` is -1 for the host's, and `directory` NULL for
     * a sandbox that runs commands. */
    void (*build)(const struct view *view, int network, const char *directory,
                  struct enclosure *enclosure);
    /* As fork(2) and kill(2). Only the sandbox's own processes are ever signalled. */
    pid_t (*fork)(void);
    int (*kill)(pid_t target, int number);
    /* The next process that has ended or stopped: 0 if none has, and -1 if none is left. */
    pid_t (*reap)(int *ret_status);
    /* After SIGKILL to all, waits for the next to end. */
    pid_t (*reap_killed)(int *ret_status);
    /* Carries out an order of the mediator's, and passes over any other. */
    void (*obey)(struct message *order);
};

extern const struct launcher_backend namespaces_backend, traced_backend;
/* What the machine refuses of that back end's needs, as a heap string; NULL if nothing. */
char *namespaces_find_refusal(void);
/* The one in use. */
extern const struct launcher_backend *backend;
