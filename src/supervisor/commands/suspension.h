/* Job control for the run's commands and tools. Each is in a session of its own, which neither the
 * terminal's signals nor its refusal to serve a background reader reach. And a stand-in cannot pass
 * on the SIGSTOP that suspends its command. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

#include "supervisor/sandbox/sandbox.h"

struct suspendable {
    struct sandbox *sandbox;       /* NULL while it starts */
    const struct sandbox *command; /* the one that started it, for a tool; otherwise NULL */

    LIST_ENTRY(suspendable) link;
    bool is_told_to_stop;
    bool has_stopped;
};

/* `member` is borrowed in between. Add it before its program starts, which may read at once. */
void suspension_add(struct suspendable *member);
void suspension_remove(struct suspendable *member);

void suspension_note_start(struct suspendable *member, struct sandbox *sandbox);
/* If `member` was just sent SIGSTOP or SIGCONT, sends its tools the same. */
void suspension_note_signal(struct suspendable *member, int signal_number);
void suspension_note_stop(struct suspendable *member);

/* Returns once every member's program has stopped, or after SANDBOX_GRACE_MS. */
void suspension_stop_all(void);
void suspension_continue_all(void);
