/* What `box init` has found out, from which it writes the box. Paths are absolute, and canonical
 * unless they name a program or a toolchain. */
#pragma once

#include <stdint.h>

#include "cli/init/host.h"
#include "cli/init/preset.h"
#include "cli/init/protection.h"
#include "lib/base/memory.h"

#define POLICY_NAME "policy.dw"

struct endpoint {
    char *url;  /* as a client must spell it */
    char *host; /* as the policy sees it */
    uint16_t port;
    char *path; /* "" or "/..." */
    bool uses_tls;
    bool is_local; /* Box's NO_PROXY would send a client to the box's own loopback */
};

/* A credential that the gateway adds to requests beneath a model's URL. */
struct model_key {
    const char *variable, *header; /* NULL for none */
};

struct model {
    const struct toml_node *provider;
    struct endpoint endpoint;
    struct model_key key, second_key;
    bool gets_key;     /* false where it would travel in the clear, or is not wanted */
    char *aws_profile; /* or NULL */
};

struct plan {
    const struct project *project;
    struct preset agent;
    char *name, *directory, *config_file, *box_dir, *agent_home;

    struct strings command;
    struct strings env; /* NAME=value */
    struct strings read, exec;
    struct strings search_path, toolchains;
    /* The directories of `search_path` that lead to nothing in the project. */
    struct strings trusted_search_path;
    /* Both are name=content, for the agent's home. The agent goes on to change its `files`; the
     * `copies` follow the operator's own when the box is renewed. */
    struct strings files, copies;

    struct model *models;
    size_t model_count;
    struct endpoint *registries;
    size_t registry_count;
    struct protection protection;
    struct strings warnings;
};

void plan_done(struct plan *plan);
#define plan_warn(plan, ...) strings_add_owned(&(plan)->warnings, string_format(__VA_ARGS__))
/* Whether the agent could choose what `path` names. */
bool plan_can_be_steered(const struct plan *plan, const char *path);

/* `origin` names where the URL came from, since no refusal repeats it: it may hold a secret. */
int endpoint_parse(struct endpoint *endpoint, const char *origin, const char *text,
                   struct error *err) MUST_CHECK;
void endpoint_done(struct endpoint *endpoint);

/* These fill in the plan, in this order. `command` is empty unless the user gave one. */
int plan_agent(struct plan *plan, const struct strings *command, struct error *err) MUST_CHECK;
int plan_toolchains(struct plan *plan, bool is_offline, struct error *err) MUST_CHECK;

/* Chooses among the providers of the agent's preset. */
int plan_models(struct plan *plan, const struct strings *values, struct error *err) MUST_CHECK;
/* The first model whose key is not set, or NULL. */
const struct model *plan_find_missing_key(const struct plan *plan);
/* Adds a toolchain, unless it is missing, covered already, or not safe to show. `origin` names the
 * file or variable that it came from. */
void plan_add_toolchain(struct plan *plan, const char *path, const char *origin);
/* Adds a program, and the folders of the installation that it belongs to. */
void plan_add_installation(struct plan *plan, const char *program, const char *origin);
/* Carries over PATH, and adds what it leads to. */
void plan_search_path(struct plan *plan);
/* Runs a toolchain's `registries`, with `program` as its argument. */
void plan_registries(struct plan *plan, const struct preset *preset, const char *program);

void plan_write_config(const struct plan *plan, struct buffer *out);
void plan_write_policy(const struct plan *plan, struct buffer *out);
/* Creates the box's files, and checks them as `box run` would. A failure leaves all as it was. If
 * `renews`, each file that changes is kept under another name. */
int plan_install(const struct plan *plan, bool renews, struct error *err) MUST_CHECK;
