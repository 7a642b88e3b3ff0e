/* A shorter way to a call's target, for a sandbox whose lists the kernel alone enforces.
 *
 * Its renames take no lock, so the text of a path can be out of date as soon as it is read. And an
 * open file may have lost the name that it was opened by. The kernel's own lookup minds neither. */
#pragma once

#include "supervisor/files/target.h"

/* Like target_find(), which it comes down to unless the object is on one of the sandbox's own
 * writable mounts. */
int direct_find(struct caller *caller, struct path_argument argument, struct target *target)
    MUST_CHECK;
