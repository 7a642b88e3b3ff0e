#pragma once

#include "lib/base/error.h"

/* Finds one of the files that are installed with `box`: in ../libexec/box beside an installed
 * program, or in src/<folder> of a build directory. The caller frees the canonical *ret_path. */
int helper_locate(const char *folder, const char *name, char **ret_path, struct error *err)
    MUST_CHECK;
/* The same for data: in ../share/box, or at the top of a build directory. */
int helper_locate_data(const char *name, char **ret_path, struct error *err) MUST_CHECK;
