/* The threads of one mediator. Each receives a call and answers it. One serves a program that makes
 * one call at a time, and more join in while several threads are calling, up to one for each CPU.
 * Before a thread waits for anything that the workload controls, it sees that another receives. */
#pragma once

#include "supervisor/files/state.h"

int workers_start(struct mediator *mediator) MUST_CHECK;
/* Accepts NULL. */
void workers_free(struct workers *workers);

/* Runs `attempt`, which may block, again each time it gives -EINTR. It gives up when the caller
 * goes or has a signal to handle, with what the interrupted system call should then return. */
int workers_wait_for(struct caller *caller, int (*attempt)(void *context), void *context)
    MUST_CHECK;

/* Returns once `fd` is readable or the caller has gone, or at once if no thread can be spared. As
 * with a slow disk, only a fatal signal ends the caller's wait. */
void workers_wait_until_readable(struct caller *caller, int fd);

/* The kernel's ERESTARTSYS: the call starts again, or fails with EINTR, as the handler asked. */
#define RESTART_AFTER_SIGNAL (-512)
