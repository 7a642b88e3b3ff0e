/* Follows the permitted execs of a run's commands to their exit statuses. Box is not the
 * parent of these processes: it sees an exit as a system call, and a death through a pidfd. Before
 * Linux 6.15 that does not name the signal, so there the parent's word is taken. */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "supervisor/commands/invocation.h"

/* A process can exec for ever. Past this, its oldest request ends with an unknown status. */
enum {
    OUTCOMES_PER_PROCESS_MAX = 64
};

struct caller;
struct pending_outcome;

struct outcomes {
    struct enforcer *enforcer;
    pthread_mutex_t lock;
    struct pending_outcome *first;
};

/* Takes `invocation`. `inner_process` is the id within the sandbox. `command` only tells one
 * command from another. */
void outcomes_expect(struct outcomes *outcomes, struct invocation *invocation, pid_t process,
                     pid_t inner_process, const void *command);
/* Settles at most so many of what `process` has started, the latest first. A builtin's return ends
 * one. An exit ends all that the process has been: `env rm` ends `env` too. */
void outcomes_settle_latest(struct outcomes *outcomes, pid_t process, int status, size_t most);
/* A parent says that a signal has ended this child. It counts only for a child that is dead. */
void outcomes_settle_killed(struct outcomes *outcomes, const void *command, pid_t inner_process,
                            int signal_number);
/* Settles the programs that signals have ended since the last call, and all that is left of
 * `command`, whose processes have gone. That may be NULL, and so is `caller` outside a hook. */
void outcomes_settle_dead(struct outcomes *outcomes, const void *command, struct caller *caller);
