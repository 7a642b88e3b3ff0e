/* In an environment the mediator looks paths up in a copy of the view. These reach the mounts that
 * the workload has, where nothing of a decided tree runs before it has been permitted. */
#pragma once

#include "supervisor/files/target.h"

/* An O_PATH descriptor for a canonical path. */
int live_open(const struct mediator *mediator, const char *path) MUST_CHECK;
/* The same with other flags than O_PATH. The root may be "". */
int live_open_with(const struct mediator *mediator, const char *path, int flags) MUST_CHECK;

/* Moves target->fd there if it is a directory, through which any file beneath could be run. */
int live_move_directory(const struct mediator *mediator, struct target *target) MUST_CHECK;
