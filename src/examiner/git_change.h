/* Which changes to a repository's configuration can make git run or read nothing new. */
#pragma once

#include "examiner/git_config.h"
#include "lib/base/error.h"

/* Whether the line sets a key whose value git never takes for a program or a file. */
bool git_setting_is_inert(const struct git_config_reader *reader);

/* Fails, naming the setting, unless `after` differs from `before` only harmlessly. A repository
 * that `is_new` may also say what format it has. */
int git_change_check(struct slice before, struct slice after, bool is_new, struct error *err)
    MUST_CHECK;

/* Whether `after` has an address to push to that `before` lacks. */
bool git_change_adds_address(struct slice before, struct slice after);
