/* Loading a policy. Nothing in this folder does I/O: a loaded policy has no state on disk. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/string_list.h"

enum {
    POLICY_BYTES_MAX = 4 << 20
};

struct policy;

struct policy_source {
    const char *path;  /* for messages; may be NULL when `text` is empty */
    struct slice text; /* copied; empty denies everything */
    const char *home;  /* the operator's, as given and with links resolved; either may be NULL */
    const char *canonical_home;
    const struct strings *mcp_servers;    /* rules on their tools wait for a catalog; may be NULL */
    const struct strings *shell_programs; /* those that raise shell:exec; NULL if unknown */
    /* As canonicalize_file_name(3). If NULL, nobody looks for links in the paths that rules name.
     */
    char *(*resolve_path)(const char *path);
    bool skips_validation; /* of the schema and Box's own checks; only for replay */
};

/* Parses, validates and compiles. Each warning is added to `warnings` without a prefix. A refusal
 * reads "policy file <path> will not load: ...", followed by lines that show the place. */
int policy_load(const struct policy_source *source, struct strings *warnings,
                struct policy **ret_policy, struct error *err) MUST_CHECK;

/* A policy is counted: it lasts until policy_free() has been called for its loading and for each
 * policy_retain(). Its rules never change, so any holder may read them from any thread. */
struct policy *policy_retain(struct policy *policy) MUST_CHECK;
void policy_free(struct policy *policy);

/* If not, nobody need find out the role of a path. */
bool policy_reads_roles(const struct policy *policy);

/* Visits each path that a forbid on files names, with `~` expanded, and the rule's label. Of a
 * pattern, it gives the prefix before the first star. */
typedef void forbidden_path_visitor(void *context, const char *rule, const char *path,
                                    bool is_prefix);
void policy_visit_forbidden_paths(const struct policy *policy, forbidden_path_visitor *visit,
                                  void *context);

static inline void policy_release(struct policy **policy)
{
    policy_free(*policy);
}
#define AUTO_POLICY AUTO(policy_release)
