/* The commands and tools that are running, known by the tokens in their proxy URLs. The gateway
 * hears nothing of them. Thread-safe. */
#pragma once

#include <sys/queue.h>

#include "lib/wire/gateway.h"

enum {
    TRACEPARENT_LEN = 55
};

struct egress_command {
    char token[COMMAND_TOKEN_LEN + 1]; /* the user name in its proxy URL; any password will do */
    _Atomic(char *) text; /* on the heap; what the operator is shown when asked. Set it once */

    LIST_ENTRY(egress_command) link;
    char traceparent[TRACEPARENT_LEN + 1];
    int stderr_fd;
    struct buffer unprinted;
    bool is_printing, is_closed;
};

/* Refusals of its requests are printed on a duplicate of `stderr_fd`. `traceparent` may be NULL. */
struct egress_command *egress_command_new(int stderr_fd, const char *traceparent) MUST_CHECK;
/* Waits a moment for its refusals to be printed, and prints no more. The token stays valid. */
void egress_command_close_stderr(struct egress_command *command);
/* Accepts NULL. */
void egress_command_free(struct egress_command *command);

/* Leaves `ret` as it is if the command is unknown. */
void commands_get_traceparent(const char *token, char ret[TRACEPARENT_LEN + 1]);
/* NULL if the command is unknown or has none. */
char *commands_copy_text(const char *token) MUST_CHECK;
/* Prints "strands-shell: <label>: <text>" on the command's stderr, if it is known. What that does
 * not take within THREAD_PATIENCE_MS waits for the next line, or for the command's end. */
void commands_print(const char *token, const char *label, struct slice text);
