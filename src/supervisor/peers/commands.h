/* The shell commands that are running, known by the tokens in their proxy URLs. Thread-safe. */
#pragma once

#include <sys/queue.h>

#include "lib/base/slice.h"
#include "supervisor/peers/egress.h"

enum {
    TRACEPARENT_LEN = 55
};

struct commands {
    LIST_HEAD(, egress_command) list;
};

struct egress_command *commands_add(struct commands *commands, int stderr_fd,
                                    const char *traceparent);
/* Waits a moment for what is still to be printed. */
void commands_remove(struct egress_command *command);

/* Leaves an empty string if the command is unknown or has none. */
void commands_get_traceparent(struct commands *commands, const char *token,
                              char ret[TRACEPARENT_LEN + 1]);
/* NULL if the command is unknown or has none. */
char *commands_copy_text(struct commands *commands, const char *token) MUST_CHECK;
/* Prints "strands-shell: <label>: <text>" on the command's stderr, if it is known. Never blocks. */
void commands_print(struct commands *commands, const char *token, const char *label,
                    struct slice text);
