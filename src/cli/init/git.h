#pragma once

#include "cli/init/protection.h"

/* Adds the files and variables that give git in the box the operator's own settings, less
 * credentials and signing. */
int git_carry_settings(struct protection *protection, struct error *err) MUST_CHECK;
