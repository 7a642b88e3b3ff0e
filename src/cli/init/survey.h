#pragma once

#include "cli/init/protection.h"

/* The files whose content is closed, as the ends of paths: a leading slash makes one a whole name.
 * `*` means the same to fnmatch(3) and to a policy's `like`. Each list ends in NULL. */
extern const char *const secret_patterns[];
/* What matches those, and is known to be public: installed packages bring test keys and roots. */
extern const char *const public_patterns[];

bool is_named_as_secret(const struct protection *protection, const char *path);
