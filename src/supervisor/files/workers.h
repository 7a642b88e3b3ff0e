/* The threads of one mediator. One at a time receives and answers calls. Before it waits for
 * anything that the workload controls, it hands that role to another. */
#pragma once

#include "supervisor/files/state.h"

int workers_start(struct mediator *mediator) MUST_CHECK;
/* Accepts NULL. */
void workers_free(struct workers *workers);

/* Runs `attempt`, which may block, again each time it gives -EINTR. It gives up when the caller
 * goes or has a signal to handle, with what the interrupted system call should then return. */
int workers_wait_for(struct caller *caller, int (*attempt)(void *context), void *context)
    MUST_CHECK;

/* The kernel's ERESTARTSYS: the call starts again, or fails with EINTR, as the handler asked. */
#define RESTART_AFTER_SIGNAL (-512)
