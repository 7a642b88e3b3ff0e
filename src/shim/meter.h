/* Holds a command to [limits.shell]. Its streams pass through pipes, where they are counted. */
#pragma once

#include "lib/wire/program.h"
#include "lib/wire/shim.h"

/* Puts the pipes in place of the streams in `inheritance`. A limit that is passed later has the
 * broker at `socket` kill the command. Returns zero or a negative errno. */
int meter_start(const struct shell_limits *limits, char **argv, int socket,
                struct inheritance *inheritance);
/* Passes on the last of the output. If a limit was passed, it says so and ends this process. */
void meter_finish(void);
