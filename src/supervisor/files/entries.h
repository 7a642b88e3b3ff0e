/* A name in a directory, which a call is about to make, remove or move. */
#pragma once

#include "supervisor/files/operation.h"

/* Sets the target's `parent` and `entry_name`. Gives -EBUSY for a name that the view is built on.
 */
int entry_open(const struct mediator *mediator, struct target *target) MUST_CHECK;

/* Makes `target`, which must not exist, with `make` as the operation's act. */
int entry_make(struct caller *caller, struct target *target, enum fs_operation kind,
               int (*make)(struct operation *operation), const void *arguments) MUST_CHECK;
