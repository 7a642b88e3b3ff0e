/* Makes the agent behave as a job of the operator's terminal would: it gets the foreground, signals
 * reach it, and when it stops, Box stops with it. */
#pragma once

#include <signal.h>

#include "supervisor/sandbox/sandbox.h"

struct job {
    int signals;  /* a signalfd */
    int terminal; /* Box's controlling terminal, or -1 */
    bool agent_has_terminal;
    bool wants_terminal;
    sigset_t terminating; /* the signals that start a teardown */
};

#define JOB_NONE ((struct job){ .signals = -1, .terminal = -1 })

/* Blocks the signals that Box handles. Call it before any thread starts. */
int job_init(struct job *job, struct error *err) MUST_CHECK;
/* How the agent is to start. */
enum session_kind job_choose_session(struct job *job);
/* Acts on the next signal, once `signals` is readable. */
void job_handle_signal(struct job *job, struct sandbox *agent);
void job_handle_stop(struct job *job, struct sandbox *agent, int stop_signal);
/* Takes the terminal back. */
void job_done(struct job *job);
