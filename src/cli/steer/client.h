/* The verbs' end of a running box's operator socket. */
#pragma once

#include "config/config.h"
#include "supervisor/operator/protocol.h"

/* Sends an order, and returns the connection once the box has replied. The reply's strings
 * go into `reply`, which may be NULL, as may `arguments`. Gives -ESRCH if the box is not running.
 */
int client_order(const char *box_dir, enum operator_message order, const struct buffer *arguments,
                 struct strings *reply, struct error *err) MUST_CHECK;

/* Has the box load its policy file again. The policy's own warnings come only if it `warns`. */
int client_reload(const struct config *config, enum reload_manner manner, bool warns,
                  struct strings *notices, struct error *err) MUST_CHECK;
