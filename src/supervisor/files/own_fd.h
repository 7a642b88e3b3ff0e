/* The supervisor's own descriptors, reached through /proc. That is the only way to open, link or
 * change exactly the object that an O_PATH descriptor names. */
#pragma once

#include <limits.h>

#include "lib/base/macros.h"

struct fd_path {
    char text[32];
};

/* The directory /proc/self/fd, opened once; a negative errno if that failed. */
int own_fd_directory(void) MUST_CHECK;
/* The entry for `fd` in that directory. */
struct fd_path own_fd_name(int fd);
/* The same as an absolute path, for calls that take no directory. */
struct fd_path own_fd_path(int fd);

int own_fd_reopen(int fd, int flags) MUST_CHECK;
/* The kernel's name for the open file. It may be out of date, or no path at all. */
int own_fd_describe(int fd, char text[PATH_MAX]) MUST_CHECK;

/* readlinkat, with a terminated and complete result. */
int link_read(int dir, const char *name, char text[PATH_MAX]) MUST_CHECK;
