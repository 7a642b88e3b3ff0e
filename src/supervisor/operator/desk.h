/* The operator's socket, through which a running box is watched and steered.
 *
 * It lies in box_dir/private, which is in no sandbox's view. A client must also be the same user,
 * and show that it can write there: a read-only view of another box would still let it connect.
 * Each connection has a thread. */
#pragma once

#include "supervisor/commands/shell.h"

struct desk;

/* `network` and `variables` are the agent's. Everything given must outlive the desk. */
int desk_new(struct shell *shell, const struct network *network, const struct strings *variables,
             struct desk **ret, struct error *err) MUST_CHECK;
/* Call desk_accept() when it is readable. */
int desk_fd(const struct desk *desk);
void desk_accept(struct desk *desk);
/* Ends every connection, and waits for the order in hand. Accepts NULL. */
void desk_free(struct desk *desk);
