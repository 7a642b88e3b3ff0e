#pragma once

#include "cli/init/plan.h"

/* Asks `git` about the repository that `directory` is in, if any, and adds to the plan its git
 * directories and whatever else it would run or take configuration from. */
int git_examine(struct plan *plan, const char *git, const char *directory, struct error *err)
    MUST_CHECK;
