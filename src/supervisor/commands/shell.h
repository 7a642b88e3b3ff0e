/* The shell sandbox: what all of a run's commands have in common. */
#pragma once

#include <sys/queue.h>

#include "supervisor/commands/assumptions.h"
#include "supervisor/commands/outcomes.h"
#include "supervisor/commands/runtime.h"
#include "supervisor/commands/shell_programs.h"
#include "supervisor/commands/workload.h"

/* Where the shell's view shows Box's own files. */
#define SHELL_PYTHON_PATH "/.box/python"

struct shell {
    struct runtime *runtime;
    struct shell_programs programs;
    char *bash;
    char *python; /* NULL if none is installed */
    char *user;   /* the operator's own name, in an environment; or NULL */
    struct assumptions assumed;
    struct view fixed_view; /* what is found before the workload starts, whatever the policy */
    struct view view;
    struct outcomes outcomes;
    struct sandbox *environment; /* which all commands share, with `programs = "any"`; or NULL */

    pthread_mutex_t lock;
    bool is_complete; /* a box whose agent runs no command never pays for the rest */
    bool is_stopped;
    LIST_HEAD(, command) roster; /* for a reload that has to wait for them or end them */
    bool roster_is_closed;
    pthread_cond_t roster_changed;
};

/* Refuses a `[shell] programs` entry that is not installed. Creates nothing. */
int shell_check(const struct config *config, const struct processes *processes, struct error *err)
    MUST_CHECK;

/* Also adds to the unfinished `agent_view`, with which the shell shares /tmp. */
int shell_init(struct shell *shell, struct runtime *runtime, struct view *agent_view,
               struct error *err) MUST_CHECK;
/* Gives a sandbox for one command. The members above are ready once this has succeeded. */
int shell_prepare(struct shell *shell, struct workload *workload, struct error *err) MUST_CHECK;
/* Ends whatever still runs in the environment, and lets no command start there. */
void shell_stop(struct shell *shell);
/* Once it is stopped and its roster is empty: lets commands start again, in a sandbox that suits
 * the policy now in force. */
void shell_follow_policy(struct shell *shell);
/* Accepts a zeroed shell. */
void shell_done(struct shell *shell);
