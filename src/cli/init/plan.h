/* What `box init` has found out, from which it writes both files. Paths are absolute, and canonical
 * unless they name a program. */
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/string_list.h"

struct model {
    char *url;  /* as the agent must spell it */
    char *host; /* as the policy sees it */
    uint16_t port;
    char *path; /* the key goes only to this and what is beneath it; "" for all */
    bool uses_tls;
    bool is_local; /* Box's NO_PROXY would send the agent to the box's own loopback */
    const char *key_variable;
    const char *key_header;
};

struct agent_plan {
    struct strings command;
    struct strings env; /* NAME=value */
    struct strings read, exec, shell_programs;
    /* The agent's own settings, as they start out: a file in its home, or NULL. */
    const char *settings_name;
    char *settings;
};

/* All tools get the same, since each may run the others: make runs cargo, a git hook runs npm. */
struct tool_plan {
    struct strings programs;
    struct strings env;
    struct strings read;
    char *git_ignore; /* as it starts out in their home, or NULL */
};

struct git_plan {
    bool has_repository;          /* at the project's top, or beneath it */
    char *outer_directory;        /* the repository of a linked worktree or submodule, or NULL */
    struct strings directories;   /* the git directories that stay usable */
    struct strings closed_trees;  /* hooks and configuration that lie elsewhere */
    struct strings closed_names;  /* the directories and links that lead to those */
    char *user_name, *user_email; /* NULL if unset */
};

struct plan {
    const struct agent_kind *kind;
    char *home, *project;
    char *name, *directory, *box_dir, *agent_home, *tool_home;
    struct strings search_path;
    struct model model; /* no `host` for an agent without one */
    struct agent_plan agent;
    struct tool_plan tools;
    struct git_plan git;
    struct strings secret_files; /* where links with a secret's name lead */
    struct strings warnings;
};

void plan_done(struct plan *plan);

/* The operator's variable, or NULL if it is unset or blank. */
const char *operator_variable(const char *name);
/* The heap path of `name` on the operator's PATH, or NULL. `avoided` is a tree or NULL. */
char *find_program(const char *name, const char *avoided);
/* Puts the directory of `program` on the box's PATH. */
void plan_add_to_path(struct plan *plan, const char *program);
/* Adds what `path` resolves to, unless that is missing or covered already. */
void plan_add_grant(const struct plan *plan, struct strings *list, const char *path);
bool has_entry(const char *directory, const char *name);

/* These fill in the plan, in this order. */
int plan_model(struct plan *plan, struct error *err) MUST_CHECK;
int plan_agent(struct plan *plan, struct error *err) MUST_CHECK;
int plan_survey(struct plan *plan, struct error *err) MUST_CHECK;
void plan_tools(struct plan *plan);

void plan_write_config(const struct plan *plan, struct buffer *out);
void plan_write_policy(const struct plan *plan, struct buffer *out);
