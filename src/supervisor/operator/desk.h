/* The operator's socket, through which a running box is watched and steered.
 *
 * It lies in box_dir/private, which is in no sandbox's view. A client must also be the same user,
 * and show that it can write there: a read-only view of another box would still let it connect.
 * Each connection has a thread. */
#pragma once

#include "supervisor/commands/shell.h"
#include "supervisor/state/box_socket.h"

struct desk {
    struct box_socket socket;
    struct shell *shell;
    const struct network *network;
    const struct strings *variables;
};

/* `network` and `variables` are the agent's. Everything given must outlive the desk. */
int desk_open(struct desk *desk, struct shell *shell, const struct network *network,
              const struct strings *variables, struct error *err) MUST_CHECK;
