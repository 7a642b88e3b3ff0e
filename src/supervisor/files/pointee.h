/* Where a symbolic link would take a program outside the box. That program sees all of the host and
 * a /proc of its own, and may come when directories exist that are missing now. */
#pragma once

#include "lib/base/macros.h"

/* Gives the canonical heap path for a link at canonical `link` that holds `text`. Fails with -EXDEV
 * if that depends on the working directory or the descriptors of whoever follows it. */
int pointee_find(const char *link, const char *text, char **ret_path) MUST_CHECK;
