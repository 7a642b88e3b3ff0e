/* The entries of a directory, without `.` and `..`. */
#pragma once

#include <dirent.h>

#include "lib/base/string_list.h"

static inline void directory_close(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}
#define AUTO_DIRECTORY AUTO(directory_close)

/* Takes `fd`, which may be a negative errno. NULL sets errno. */
DIR *directory_of_fd(int fd) MUST_CHECK;
/* Accepts NULL. At the end errno is 0, unless reading has failed. */
const struct dirent *directory_next(DIR *directory);
/* Adds the names in `dir`, which may be an O_PATH descriptor. */
int directory_list(int dir, struct strings *names) MUST_CHECK;
