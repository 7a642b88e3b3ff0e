#pragma once

#include "cli/init/protection.h"

/* Asks `git` about the repository that `directory` is in, if any, and notes its git
 * directories and whatever else it would run or take configuration from. */
int git_examine(struct protection *protection, const char *git, const char *directory,
                struct error *err) MUST_CHECK;
