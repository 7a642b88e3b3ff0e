/* What `box init` has found out, from which it writes both files. Paths are absolute, and canonical
 * unless they name a program. */
#pragma once

#include <stdint.h>

#include "cli/init/host.h"
#include "cli/init/protection.h"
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
};

struct plan {
    const struct agent_kind *kind;
    char *home, *project;
    char *name, *directory, *box_dir, *agent_home, *tool_home;
    struct strings search_path;
    struct model model; /* no `host` for an agent without one */
    struct agent_plan agent;
    struct tool_plan tools;
    struct protection protection;
    struct strings warnings;
};

void plan_done(struct plan *plan);

/* Puts the directory of `program` on the box's PATH. */
void plan_add_to_path(struct plan *plan, const char *program);
/* Adds what `path` resolves to, unless that is missing or covered already. */
void plan_add_grant(const struct plan *plan, struct strings *list, const char *path);

/* These fill in the plan, in this order. */
int plan_model(struct plan *plan, struct error *err) MUST_CHECK;
int plan_agent(struct plan *plan, struct error *err) MUST_CHECK;
void plan_tools(struct plan *plan);

void plan_write_config(const struct plan *plan, struct buffer *out);
void plan_write_policy(const struct plan *plan, struct buffer *out);
