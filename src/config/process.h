/* Process tables judged against the host. Nothing here creates anything or needs box_dir to exist.
 * Results borrow from the configuration, which must outlive them. */
#pragma once

#include "config/config.h"

struct grant {
    enum grant_list list;
    char *path; /* canonical, and it exists, except for an implicit `deny` of box_dir */
    bool is_directory;
    bool is_implicit; /* a `deny` that Box adds */
    bool in_credential_store;
    const char *link; /* the entry, if that is a symbolic link to `path` */
};

struct program_file {
    char *path; /* as resolved on PATH, or as a `#!` line spells it */
    char *canonical;
};

struct process {
    const struct process_table *table;
    char *workspace; /* canonical; the agent's if a tool or server declares none */
    char *home;      /* the value of HOME */
    char *canonical_home;
    char *search_path; /* the value of PATH; the agent's starts with <box_dir>/bin */
    struct program_file program;
    /* The `#!` chain, outermost first. What `env` is asked to find on PATH follows `env`. */
    struct program_file *interpreters;
    size_t interpreter_count;
    struct grant *grants; /* ordered by list */
    size_t grant_count;
    struct strings read_only;        /* files inside a write grant that must stay unwritable */
    struct strings credential_reads; /* readable entries in a credential store, as `~/...` */
    struct strings warnings;
};

/* An entry of `[shell] toolchains`. */
struct toolchain {
    const struct path_entry *entry;
    char *canonical; /* NULL if nothing is there */
    /* Each link on the way, and where they lead: all that must stay as it is. */
    struct strings way;
};

struct processes {
    struct process agent;
    struct process *tools; /* those of config->tools that are installed */
    size_t tool_count;
    struct strings left_out; /* a line about each of the others */
    struct process *servers;
    size_t server_count;
    struct toolchain *toolchains;
    size_t toolchain_count;
    bool runs_any_program;
    struct strings secret_source_code; /* files and links that must stay as they are */
    struct strings credential_stores;  /* for path_find_tree() */
    const char *operator_home;
};

/* Makes every check of the configuration that needs the host, telemetry files included. Refuses a
 * configuration with no [agent]. Call processes_done() on the zeroed `processes` either way. */
int processes_judge(const struct config *config, struct processes *processes, struct error *err)
    MUST_CHECK;
/* Judges the stdio servers alone. Of the agent, if any, it sets only the workspace. */
int processes_judge_servers(const struct config *config, struct processes *processes,
                            struct error *err) MUST_CHECK;
void processes_done(struct processes *processes);

/* Visits the agent, then the tools, then the servers. */
#define FOR_EACH_PROCESS(name, all) \
    for (const struct process *(name) = &(all)->agent; name; (name) = processes_next(all, name))
const struct process *processes_next(const struct processes *all, const struct process *process);

/* Whether canonical `path` lies under no `deny`, and under an entry of one of `lists`, which has a
 * bit for each grant_list. */
bool process_is_granted(const struct process *process, const char *path, unsigned lists);
/* Whether canonical `path` lies in the agent's workspace, its own home, or anyone's write grant. */
bool processes_can_write(const struct processes *processes, const char *path);

/* The checks of a toolchain that need no process: that canonical `path` holds nothing private. */
int toolchain_check(const struct config *config, const char *path, struct error *err) MUST_CHECK;

/* Refuses if a granted path has become a link, changed kind or vanished. */
int process_recheck(const struct process *process, struct error *err) MUST_CHECK;

/* Fills the empty `environment`. Later layers win: `placeholders`, HOME, the table's env,
 * `box_variables` (see variables.h), then PATH, USER and PWD, which is `directory`. */
void process_environment(const struct process *process, const struct strings *placeholders,
                         const struct strings *box_variables, const char *directory,
                         struct strings *environment);
