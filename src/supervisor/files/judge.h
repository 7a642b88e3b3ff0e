/* Whether the caller may do something to a path: the view's lists, then the policy, then the
 * reachable-paths check. Each returns 0 or the call's negative errno. */
#pragma once

#include "supervisor/files/target.h"

int judge(struct caller *caller, const struct target *target, enum fs_operation operation)
    MUST_CHECK;

/* The same for a target that must exist: after the verdict, says why it does not. */
int judge_existing(struct caller *caller, const struct target *target, enum fs_operation operation)
    MUST_CHECK;

/* Leaves out the lists, for a decided target and an operation that they do not demand. */
int judge_policy_only(struct caller *caller, const struct target *target,
                      enum fs_operation operation) MUST_CHECK;

/* Asks only the policy, about a path that the call affects without naming it: an entry of a
 * directory that moves, or what a new link points to. A permit is not recorded. */
int judge_implied(struct caller *caller, const char *path, enum fs_operation operation) MUST_CHECK;

/* Whether operations on the target need a permit. */
bool judge_is_decided(const struct mediator *mediator, const struct target *target);

/* Tells the history how the operations that were permitted for this call have ended. */
void judge_report(struct caller *caller, bool failed);
