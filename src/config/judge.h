/* The steps of judging a process table. Private to this folder. */
#pragma once

#include <sys/stat.h>

#include "config/process.h"

struct judge {
    const struct config *config;
    const struct strings *credential_stores;
    /* Canonical directories of the operator's PATH, if the box has a stdio server. */
    struct strings server_search_path;
    struct error *err;
};

/* Fills in the grants, `read_only` and `credential_reads`. */
int judge_grants(const struct judge *judge, struct process *process) MUST_CHECK;
/* Comes after every process. */
int judge_granted_links(const struct judge *judge, const struct processes *processes,
                        const struct process *process) MUST_CHECK;
/* False only if nothing at all has the program's path, or its name on the search path. */
bool program_is_installed(const struct process_table *table);
/* Fills in the program, its interpreters and the warnings. Comes after the grants. */
int judge_program(const struct judge *judge, struct process *process) MUST_CHECK;

/* Fills in the toolchains. Comes after every process. */
int judge_toolchains(const struct judge *judge, struct processes *processes) MUST_CHECK;

/* Comes after the toolchains. */
int judge_secret_source(const struct judge *judge, const struct secret_program *program,
                        struct processes *processes) MUST_CHECK;

/* Refuses all but an executable regular file with no set-id bit. -ENOEXEC leaves `err` unset. */
int check_runnable(const char *path, const struct stat *status, struct error *err) MUST_CHECK;

/* PATH as declared in `table`, which may be NULL, or else the operator's. */
const char *declared_search_path(const struct process_table *table);

static inline bool list_writes(enum grant_list list)
{
    return list == LIST_WRITE || list == LIST_WRITE_FILE;
}

static inline bool list_reads(enum grant_list list)
{
    return list == LIST_READ || list == LIST_READ_FILE;
}
