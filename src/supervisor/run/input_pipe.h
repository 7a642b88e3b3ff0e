/* Gives the agent a pipe of its own in place of a piped standard input.
 *
 * Whoever holds one end of a pipe can open the other through /proc/self/fd, and Landlock has no say
 * in that. Under `cat script | sh`, the workload could write commands for the outer shell.
 *
 * Input is only lent: it leaves the operator's pipe once the agent has read it, so the rest is
 * still there for whatever runs next. */
#pragma once

#include <poll.h>

#include "lib/base/error.h"
#include "lib/wire/program.h"

enum {
    INPUT_PIPE_EVENTS = 2
};

struct input_pipe {
    int source; /* borrowed; -1 if the input is no pipe */
    int read_end, write_end;
    int discard;
    size_t lent_bytes;
    bool awaits_agent;
    bool source_has_ended; /* nobody can add to it any more */
};

/* If the program's descriptor 0 is a pipe, replaces it. Call input_pipe_done() either way. */
int input_pipe_init(struct input_pipe *input, struct inheritance *inheritance, struct error *err)
    MUST_CHECK;
/* What to wait for before input_pipe_advance(). It changes with each step. */
void input_pipe_watch(const struct input_pipe *input, struct pollfd ret[static INPUT_PIPE_EVENTS]);
/* Does nothing unless one of those has happened, and never blocks. */
void input_pipe_advance(struct input_pipe *input);
void input_pipe_done(struct input_pipe *input);
