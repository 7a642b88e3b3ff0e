/* How a helper that parses hostile input confines itself. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>

#include "lib/base/error.h"

/* Gives up, for good, its capabilities, core dumps, debuggers, every call that `filter` lacks, and
 * every file for which `allow_files` adds no Landlock rule. That may be NULL. Descriptors that are
 * open, or received later, keep working. Call it before starting a thread. */
int confine_process(const char *name, void (*allow_files)(int ruleset), struct sock_fprog filter,
                    struct error *err) MUST_CHECK;

/* For `allow_files`: lets what is at or beneath `path` be read, and with `lists` be listed too.
 * What does not exist cannot be needed. */
void confine_allow_reading(int ruleset, int dir, const char *path, bool lists);

/* Gives up for good every capability that is not in `mask`. Returns a negative errno. */
int confine_capabilities(uint32_t mask) MUST_CHECK;
