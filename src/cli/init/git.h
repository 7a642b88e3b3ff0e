#pragma once

#include "cli/init/protection.h"

/* Adds the files and variables that give git in the box the operator's own settings, less
 * credentials and signing. */
int git_carry_settings(struct protection *protection, struct error *err) MUST_CHECK;

/* Brings those files in `box_home` up to date, or warns that it cannot. It leaves a home alone
 * whose .config/git/config is not Box's. */
void git_renew_settings(const char *project, const char *home, const char *box_home);
