/* /dev/tty means the terminal of whoever opens it. A command or a tool has a session of its own, so
 * the kernel knows of none. It gets the terminal that it was given on a descriptor. */
#pragma once

#include "lib/wire/program.h"
#include "supervisor/files/target.h"

/* One of the descriptors that reads and writes a terminal, or -ENXIO. */
int terminal_find(const struct inheritance *inheritance);
/* An O_PATH of that, which does not keep the terminal from hanging up. Accepts NULL. */
int terminal_keep(const struct inheritance *inheritance) MUST_CHECK;

/* The terminal is for the session of the first caller, and not for one that leaves it. */
void terminal_note_caller(const struct caller *caller);

/* One of /dev/pts/N. */
bool target_is_terminal(const struct target *target);
bool target_is_dev_tty(const struct target *target);
int terminal_open_for(const struct caller *caller, const struct target *dev_tty, int flags)
    MUST_CHECK;
