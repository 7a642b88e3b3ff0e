/* What Box tells the operator on stderr before the workload starts. */
#pragma once

#include "config/process.h"

/* One `exposes` line for each entry in a credential store, of every process. */
void disclose_credential_stores(const struct processes *processes);

/* Adds a line such as "  exec        /usr/bin/dash  (interpreter)". `note` may be NULL. */
void disclosure_add_entry(struct strings *lines, const char *list, const char *path,
                          const char *note);

/* The grants, `runtime_minimum` (made by disclosure_add_entry), HOME and PATH, and warnings. */
void disclose_process(const struct process *process, const struct strings *runtime_minimum);
/* Prints nothing unless `[shell] programs` is "any". */
void disclose_toolchains(const struct processes *processes);

/* The start of a box that runs any program: each grant once, and nothing that every box has. */
void disclose_briefly(const struct processes *processes);
