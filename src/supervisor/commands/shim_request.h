/* The broker's side of a conversation with a shim. */
#pragma once

#include "lib/sys/connections.h"
#include "lib/wire/shim.h"
#include "supervisor/commands/suspension.h"
#include "supervisor/sandbox/sandbox.h"

/* For the whole box: aliases, and the tools that they have started. */
extern struct connection_limit shim_limit;

/* Everything here is the workload's claim. Strings and descriptors belong to `message`. */
struct shim_request {
    struct message message;
    const char *own_path;
    const char *typed_path;
    struct strings argv; /* never empty */
    struct strings environment;
    const char *directory; /* absolute */
    bool has_new_terminal;
    struct inheritance inheritance;
};

/* Reads the fields of `request->message`, with no I/O. */
bool shim_request_parse(struct shim_request *request) MUST_CHECK;
/* Waits for a request of `type`. On failure the shim has been answered. */
bool shim_request_receive(int socket, enum shim_message type, struct shim_request *request)
    MUST_CHECK;
/* Once the program has its copies, the broker's would keep pipes from closing. */
void shim_request_close_fds(struct shim_request *request);
void shim_request_done(struct shim_request *request);
#define AUTO_SHIM_REQUEST AUTO(shim_request_done)

/* Has the shim print the text, escaped, and exit with `status`. */
void shim_refuse(int socket, int status, const char *format, ...) PRINTF_LIKE(3);
/* The same for a text that is safe to show already, and may have several lines. */
void shim_refuse_verbatim(int socket, int status, const char *text);
void shim_answer(int socket, enum shim_message type, int number);

/* Takes one message from a readable socket. Returns the signal, or 0 if the shim has gone. */
int shim_take_signal(int socket) MUST_CHECK;
/* The same, and the sandbox gets the signal. */
int shim_pass_on_signal(int socket, struct sandbox *sandbox) MUST_CHECK;

/* Passes the shim's signals to the sandbox until it ends, and returns its wait status. If the shim
 * goes first, it kills the sandbox and gives -ECANCELED. `member` is its place in job control. */
int shim_attend(int socket, struct sandbox *sandbox, struct suspendable *member, struct error *err)
    MUST_CHECK;
