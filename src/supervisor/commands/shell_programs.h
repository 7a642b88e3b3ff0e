/* The shell programs: those that run inside the shell sandbox, on a shell:exec decision. */
#pragma once

#include "lib/base/string_list.h"

struct config;

struct shell_programs {
    struct strings paths, names; /* side by side; the paths are canonical */
};

/* Adds the standard ones that are installed. */
void shell_programs_add_standard(struct shell_programs *programs);
/* Adds each name that can be the `program` of a shell:exec. */
void shell_programs_list_names(const struct config *config, struct strings *names);
/* Where one file has several names, the first one added is its name. */
void shell_programs_add(struct shell_programs *programs, const char *name, const char *path);
void shell_programs_done(struct shell_programs *programs);

/* The name that policy knows the program at canonical `path` by, or NULL if it is no shell program.
 * `argv0` (or NULL) only chooses among the names of a multi-call program, which obeys it. */
const char *shell_programs_name(const struct shell_programs *programs, const char *path,
                                const char *argv0);

/* The canonical heap path of the system's program `name`, or NULL. */
char *system_program_path(const char *name) MUST_CHECK;
