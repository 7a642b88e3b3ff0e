/* Whether the caller may do something to a path: the view's lists, then the policy, then the
 * reachable-paths check. */
#pragma once

#include "supervisor/files/operation.h"

/* These are operation_run()'s. Each returns 0 or the call's negative errno. */
int judge_effects(const struct operation *operation) MUST_CHECK;
/* Asks about everything beneath a directory that is renamed. */
int judge_moved_tree(const struct operation *operation) MUST_CHECK;

/* Whether operations on the target need a permit. */
bool judge_is_decided(const struct mediator *mediator, const struct target *target);
