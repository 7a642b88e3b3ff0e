#pragma once

#include "lib/base/error.h"

/* A container's first process inherits every orphan, and the kernel drops each signal that it has
 * no handler for (pid_namespaces(7)). So if Box is that process, it forks and returns in the child.
 * The parent only reaps, passes signals on, and exits with the child's status. */
int first_process_step_aside(struct error *err) MUST_CHECK;
