#pragma once

/* For a handler with SA_RESTART, given its third argument. If the signal found the thread waiting
 * for something other than the mediator, makes that call fail with EINTR instead of starting again.
 */
void interrupt_if_waiting(int signal_number, void *context) __attribute__((visibility("hidden")));
