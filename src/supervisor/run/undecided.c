#include "supervisor/run/undecided.h"

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    WARNINGS_MAX = 100
};

struct review {
    const struct processes *processes;
    struct strings *warnings;
};

static bool may_match_in(const char *tree, const char *path, bool is_prefix)
{
    return path_is_within(path, tree) || (is_prefix && text_starts_with(tree, path));
}

static bool any_decides(const struct processes *processes, const char *path, bool is_prefix)
{
    FOR_EACH_PROCESS(process, processes)
        for (size_t i = 0; process->table->native_policy && i < process->grant_count; i++)
            if (process->grants[i].list != LIST_DENY &&
                may_match_in(process->grants[i].path, path, is_prefix))
                return true;
    return false;
}

/* The toolchain or system directory that holds all that can match, or NULL. */
static const char *find_open_tree(const struct processes *processes, const char *path,
                                  bool is_prefix)
{
    static const char *const system_trees[] = { "/dev", "/etc", "/proc", "/tmp", "/usr" };
    for (size_t i = 0; i < processes->toolchain_count; i++) {
        const char *tree = processes->toolchains[i].canonical;
        if (tree && path_is_within(path, tree) && !(is_prefix && text_equal(path, tree)))
            return tree;
    }
    for (size_t i = 0; i < ARRAY_LEN(system_trees); i++)
        if (path_is_within(path, system_trees[i]))
            return system_trees[i];
    return NULL;
}

static void review_path(void *context, const char *rule, const char *path, bool is_prefix)
{
    const struct review *review = context;
    const struct processes *all = review->processes;
    const char *tree = find_open_tree(all, path, is_prefix);
    if (!tree || any_decides(all, path, is_prefix))
        return;
    const char *of_commands[] = { all->operator_home, all->agent.canonical_home,
                                  all->agent.workspace };
    for (size_t i = 0; i < ARRAY_LEN(of_commands); i++)
        if (of_commands[i] && path_is_within(of_commands[i], tree) &&
            may_match_in(of_commands[i], path, is_prefix))
            return;
    AUTO_FREE char *text = string_format(
        "%s forbids a path in %s that no sandbox of this box asks the policy about, so it does not "
        "close that path",
        rule, tree);
    if (review->warnings->count < WARNINGS_MAX)
        strings_add_once(review->warnings, text);
}

void undecided_add_warnings(const struct policy *policy, const struct processes *processes,
                            struct strings *warnings)
{
    policy_visit_forbidden_paths(policy, review_path, &(struct review){ processes, warnings });
}
