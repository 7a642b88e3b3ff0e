/* Where case is ignored, `.ENV` opens `.env`, past any rule on that path. */
#pragma once

#include "supervisor/files/target.h"

/* Whether some name on the way to the target is not the one that its directory lists. */
bool spelling_is_alias(const struct mediator *mediator, const struct target *target,
                       enum fs_operation kind);

/* Whether a program could find what `kind` would make at `path` under another name, which the
 * policy guards more. The path is the target's, or lies beneath it. */
bool spelling_evades_rule(const struct mediator *mediator, const struct target *target,
                          const char *path, enum fs_operation kind);
