#include "supervisor/commands/assumptions.h"

#include <sys/stat.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/outlook.h"

enum {
    CREATION = FS_OPERATION_BIT(FS_WRITE_CONTENT) | FS_OPERATION_BIT(FS_CREATE_DIR) |
               FS_OPERATION_BIT(FS_SYMLINK) | FS_OPERATION_BIT(FS_RENAME),
};

static bool is_canonical_directory(const char *path)
{
    AUTO_FREE char *canonical = realpath(path, NULL);
    struct stat status;
    return canonical && text_equal(canonical, path) && stat(path, &status) == 0 &&
           S_ISDIR(status.st_mode);
}

/* The heap path of the directory that must be shown for a permit on `path` to work, or NULL. A
 * file's own mount would go stale when an editor saves it, so a file needs its directory. */
static char *directory_for(const struct policy *policy, const char *path, enum extent extent)
{
    struct stat status;
    if (policy_outlook(policy, FS_EVERY_OPERATION, path, extent) == OUTLOOK_NEVER_PERMITTED ||
        (lstat(path, &status) < 0 &&
         policy_outlook(policy, CREATION, path, EXTENT_PATH) == OUTLOOK_NEVER_PERMITTED))
        return NULL;
    char *directory = string_copy(path);
    while (!is_canonical_directory(directory) && !text_equal(directory, "/")) {
        AUTO_FREE char *inner = directory;
        directory = path_parent(inner);
    }
    return directory;
}

static void add_permitted(struct strings *shown, const struct policy *policy, const char *home,
                          const struct strings *paths, enum extent extent)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (extent == EXTENT_TREE && path_is_within(home, path))
            path = home;
        char *directory = path_is_within(path, home) ? directory_for(policy, path, extent) : NULL;
        if (directory)
            strings_add_owned(shown, directory);
    }
}

static void list_decided_trees(const struct runtime *runtime, const struct policy *policy,
                               struct strings *shown)
{
    const struct process *agent = &runtime->processes->agent;
    const char *home = runtime->config->home;
    strings_add(shown, agent->workspace);
    if (!text_equal(agent->canonical_home, home))
        strings_add(shown, agent->canonical_home);
    if (!runtime->config->runs_any_program) {
        strings_add(shown, home);
        return;
    }
    AUTO_STRINGS struct strings trees = { 0 }, paths = { 0 };
    policy_list_permitted(policy, FS_EVERY_OPERATION, &trees, &paths);
    add_permitted(shown, policy, home, &trees, EXTENT_TREE);
    add_permitted(shown, policy, home, &paths, EXTENT_PATH);
}

/* Whether the policy would permit every stat and readlink in the view, and see none. */
static bool metadata_is_settled(const struct runtime *runtime, const struct policy *policy,
                                const struct strings *trees)
{
    for (size_t i = 0; i < trees->count; i++) {
        const char *tree = trees->items[i];
        bool needs_no_permit = path_is_within(runtime->processes->agent.workspace, tree);
        if (policy_observes_files(policy, FS_METADATA_OPERATIONS, tree, EXTENT_TREE) ||
            policy_outlook(policy, FS_METADATA_OPERATIONS, tree,
                           needs_no_permit ? EXTENT_BENEATH : EXTENT_TREE) !=
                OUTLOOK_ALWAYS_PERMITTED)
            return false;
    }
    return !policy_observes_files(policy, FS_METADATA_OPERATIONS, runtime->config->home,
                                  EXTENT_TREE);
}

void assumptions_make(const struct runtime *runtime, const struct policy *policy,
                      struct assumptions *ret)
{
    const struct config *config = runtime->config;
    list_decided_trees(runtime, policy, &ret->decided_trees);
    if (!policy_observes_outcomes(policy, ACTION_SHELL_EXEC) &&
        !(config->runs_any_program && policy_observes_outcomes(policy, ACTION_SHELL_SPAWN)))
        ret->untrapped |= UNTRAPPED_EXITS;
    if (config->runs_any_program && !config->records_every_decision &&
        metadata_is_settled(runtime, policy, &ret->decided_trees))
        ret->untrapped |= UNTRAPPED_METADATA;
}

void assumptions_done(struct assumptions *assumptions)
{
    strings_done(&assumptions->decided_trees);
}
