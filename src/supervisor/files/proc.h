/* The sandbox's /proc, where a path means one thing to the caller and another to the mediator. */
#pragma once

#include "lib/base/slice.h"
#include "supervisor/files/target.h"

enum proc_entry {
    PROC_OTHER, /* not in /proc, or not about a process */
    PROC_SELF,
    PROC_THREAD_SELF,
    PROC_OF_PROCESS,
    PROC_OF_INIT, /* closed to the workload, but not to the mediator, which must refuse it */
};

enum proc_entry proc_classify(const struct region *region, const char *path);
bool proc_parse_number(struct slice name, int *ret);

/* An O_PATH of what a process's link (cwd, exe, fd/3) leads to. If that is a pipe, *ret_held gets
 * the access that the process has to it. */
int proc_follow_link(const struct mediator *mediator, const struct target *link, unsigned *ret_held)
    MUST_CHECK;
