/* The trees in which the policy decides what a command may do. */
#pragma once

#include "policy/policy.h"
#include "supervisor/commands/runtime.h"

/* Adds the workspace, the agent's home and the operator's. An environment gets only those parts of
 * the operator's home in which `policy` can permit something. */
void view_add_decided_trees(struct view *view, const struct runtime *runtime,
                            const struct policy *policy);

/* Whether the policy would permit every stat and readlink in the finished view, and see none. */
bool view_metadata_is_settled(const struct view *view, const struct policy *policy);
