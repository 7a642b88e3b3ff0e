#pragma once

#include "lib/base/error.h"
#include "lib/sys/spawn.h"

/* The path of `box`, from which the rest is found. */
extern const char *helper_box_program;

/* Finds one of the files that are installed with `box`: in ../libexec/box beside an installed
 * program, or in src/<folder> of a build directory. The caller frees the canonical *ret_path. */
int helper_locate(const char *folder, const char *name, char **ret_path, struct error *err)
    MUST_CHECK;
/* The same for data: in ../share/box, or at the top of a build directory. */
int helper_locate_data(const char *name, char **ret_path, struct error *err) MUST_CHECK;

/* Starts box-<folder> as spawn_start() does, in a session of its own unless it is to have only a
 * group. A first argument that is NULL becomes the program's path. */
pid_t helper_start(const char *folder, char **argv, struct spawn spawn, const int *fds,
                   size_t fd_count, struct error *err) MUST_CHECK;
