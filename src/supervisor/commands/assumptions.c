#include "supervisor/commands/assumptions.h"

#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/repository.h"
#include "policy/outlook.h"

enum {
    CREATION = FS_OPERATION_BIT(FS_WRITE_CONTENT) | FS_OPERATION_BIT(FS_CREATE_DIR) |
               FS_OPERATION_BIT(FS_SYMLINK) | FS_OPERATION_BIT(FS_RENAME),
    LOOKING = FS_METADATA_OPERATIONS | FS_OPERATION_BIT(FS_ENUMERATE),
};

static bool is_canonical_directory(const char *path)
{
    AUTO_FREE char *canonical = realpath(path, NULL);
    return canonical && text_equal(canonical, path) && file_type(path) == S_IFDIR;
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
    while (!is_canonical_directory(directory) && !text_equal(directory, "/"))
        string_replace(&directory, path_parent(directory));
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

/* That of a linked worktree or a submodule. The workspace's word for where it is needs a grant. */
static void add_repository(struct strings *shown, const struct process *agent, const char *home)
{
    AUTO_FREE char *path = repository_outer_directory(agent->workspace);
    for (size_t i = 0; path && !path_is_within(path, home) && i < agent->grant_count; i++)
        if (agent->grants[i].list == LIST_WRITE && text_equal(agent->grants[i].path, path))
            strings_add_once(shown, path);
}

static void list_decided_trees(const struct runtime *runtime, const struct policy *policy,
                               struct strings *shown)
{
    const struct process *agent = &runtime->processes->agent;
    const char *home = runtime->config->home;
    strings_add(shown, agent->workspace);
    if (!text_equal(agent->canonical_home, home))
        strings_add(shown, agent->canonical_home);
    if (runtime->config->runs_any_program)
        add_repository(shown, agent, home);
    if (!runtime->config->runs_any_program || runtime->config->only_logs) {
        strings_add(shown, home);
        return;
    }
    AUTO_STRINGS struct strings trees = { 0 }, paths = { 0 };
    policy_list_permitted(policy, FS_EVERY_OPERATION, &trees, &paths);
    add_permitted(shown, policy, home, &trees, EXTENT_TREE);
    add_permitted(shown, policy, home, &paths, EXTENT_PATH);
}

/* No policy opens it, and the names in it may be secrets too. */
static bool holds_secret_folder(const struct strings *secrets, const char *tree)
{
    for (size_t i = 0; i < secrets->count; i++)
        if (path_overlaps(secrets->items[i], tree) && is_canonical_directory(secrets->items[i]))
            return true;
    return false;
}

/* Once a tool has run, the stand-in lies over its file, and only the mediator looks beneath. */
static bool holds_tool(const struct processes *processes, const char *tree)
{
    for (size_t i = 0; i < processes->tool_count; i++)
        if (path_is_within(processes->tools[i].program.canonical, tree))
            return true;
    return false;
}

/* Whether the policy would permit every stat, readlink and listing in the view, and see none. */
static bool metadata_is_settled(const struct runtime *runtime, const struct policy *policy,
                                const struct strings *trees)
{
    for (size_t i = 0; i < trees->count; i++) {
        const char *tree = trees->items[i];
        bool needs_no_permit = path_is_within(runtime->processes->agent.workspace, tree);
        if (holds_secret_folder(&runtime->rules.secret_paths, tree) ||
            holds_tool(runtime->processes, tree) ||
            policy_observes_files(policy, LOOKING, tree, EXTENT_TREE) ||
            policy_outlook(policy, FS_OPERATION_BIT(FS_ENUMERATE), tree, EXTENT_TREE) !=
                OUTLOOK_ALWAYS_PERMITTED ||
            policy_outlook(policy, FS_METADATA_OPERATIONS, tree,
                           needs_no_permit ? EXTENT_BENEATH : EXTENT_TREE) !=
                OUTLOOK_ALWAYS_PERMITTED)
            return false;
    }
    return !policy_observes_files(policy, FS_METADATA_OPERATIONS, runtime->config->home,
                                  EXTENT_TREE);
}

static unsigned untrapped_calls(const struct runtime *runtime, const struct policy *policy,
                                const struct strings *trees)
{
    const struct config *config = runtime->config;
    bool sees_exits =
        policy_observes_outcomes(policy, ACTION_SHELL_EXEC) ||
        (config->runs_any_program && policy_observes_outcomes(policy, ACTION_SHELL_SPAWN));
    bool sees_metadata = !config->runs_any_program || config->records_every_decision ||
                         !metadata_is_settled(runtime, policy, trees);
    return (sees_exits ? 0 : UNTRAPPED_EXITS) | (sees_metadata ? 0 : UNTRAPPED_METADATA);
}

void assumptions_make(const struct runtime *runtime, const struct policy *policy,
                      struct assumptions *ret)
{
    list_decided_trees(runtime, policy, &ret->decided_trees);
    ret->untrapped = untrapped_calls(runtime, policy, &ret->decided_trees);
}

static bool are_within(const struct strings *paths, const struct strings *trees)
{
    for (size_t i = 0; i < paths->count; i++)
        if (!path_find_tree(trees, paths->items[i]))
            return false;
    return true;
}

enum fit assumptions_fit(const struct runtime *runtime, const struct assumptions *assumed,
                         const struct policy *policy)
{
    AUTO(assumptions_done) struct assumptions fresh = { 0 };
    assumptions_make(runtime, policy, &fresh);
    if (assumed->untrapped & ~untrapped_calls(runtime, policy, &assumed->decided_trees))
        return FITS_NOT;
    if (!are_within(&fresh.decided_trees, &assumed->decided_trees))
        return FITS_BUT_FOR_VIEW;
    return fresh.untrapped == assumed->untrapped &&
                   are_within(&assumed->decided_trees, &fresh.decided_trees)
               ? FITS_EXACTLY
               : FITS_LOOSELY;
}

bool assumptions_lack_more(const struct runtime *runtime, const struct assumptions *assumed,
                           const struct policy *policy, const struct policy *earlier)
{
    AUTO_STRINGS struct strings wanted = { 0 }, known = { 0 };
    list_decided_trees(runtime, policy, &wanted);
    list_decided_trees(runtime, earlier, &known);
    strings_extend(&known, &assumed->decided_trees, 0);
    return !are_within(&wanted, &known);
}

void assumptions_done(struct assumptions *assumptions)
{
    strings_done(&assumptions->decided_trees);
}
