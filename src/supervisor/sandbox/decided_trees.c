#include "supervisor/sandbox/decided_trees.h"

#include <sys/stat.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/outlook.h"
#include "supervisor/sandbox/host_path.h"
#include "supervisor/sandbox/system_view.h"

enum {
    METADATA = FS_OPERATION_BIT(FS_READ_METADATA) | FS_OPERATION_BIT(FS_READ_LINK),
    CREATION = FS_OPERATION_BIT(FS_WRITE_CONTENT) | FS_OPERATION_BIT(FS_CREATE_DIR) |
               FS_OPERATION_BIT(FS_SYMLINK) | FS_OPERATION_BIT(FS_RENAME),
};

static void add_tree(struct view *view, const char *spelled)
{
    AUTO_FREE char *path = view_add_links_to(view, spelled);
    struct stat status;
    if (!path || text_equal(path, "/") || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    unsigned runs = view->profile == PROFILE_ENVIRONMENT ? ACCESS_EXEC : 0;
    view_add(view, (struct region){ .path = path,
                                    .is_directory = true,
                                    .access = ACCESS_READ_TREE | ACCESS_WRITE | runs,
                                    .decided = true,
                                    .is_granted = true });
}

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

static bool is_beneath_any(const char *path, const struct strings *trees)
{
    for (size_t i = 0; i < trees->count; i++)
        if (path_is_beneath(path, trees->items[i]))
            return true;
    return false;
}

static void add_operator_home(struct view *view, const struct runtime *runtime,
                              const struct policy *policy, struct strings *shown)
{
    const char *home = runtime->config->home;
    if (view->profile != PROFILE_ENVIRONMENT) {
        strings_add(shown, home);
        return;
    }
    AUTO_STRINGS struct strings trees = { 0 }, paths = { 0 };
    policy_list_permitted(policy, FS_EVERY_OPERATION, &trees, &paths);
    add_permitted(shown, policy, home, &trees, EXTENT_TREE);
    add_permitted(shown, policy, home, &paths, EXTENT_PATH);
    /* What is left out is still decided, so that a file which does exist there gets its reason. */
    if (!strings_contain(shown, home) && !is_beneath_any(home, shown) && !text_equal(home, "/"))
        view_add(view, (struct region){ .path = (char *)home,
                                        .kind = REGION_EMPTY,
                                        .is_directory = true,
                                        .access = ACCESS_STAT,
                                        .decided = true,
                                        .conceals = true });
}

void view_add_decided_trees(struct view *view, const struct runtime *runtime,
                            const struct policy *policy)
{
    const struct process *agent = &runtime->processes->agent;
    AUTO_STRINGS struct strings shown = { 0 };
    strings_add(&shown, agent->workspace);
    if (!text_equal(agent->canonical_home, runtime->config->home))
        strings_add(&shown, agent->canonical_home);
    add_operator_home(view, runtime, policy, &shown);
    for (size_t i = 0; i < shown.count; i++)
        add_tree(view, shown.items[i]);
    free(view_add_links_to(view, runtime->config->home_as_given));
    free(view_add_links_to(view, agent->home));
}

bool view_metadata_is_settled(const struct view *view, const struct policy *policy)
{
    for (size_t i = 0; i < view->count; i++) {
        const struct region *region = &view->regions[i];
        /* Only the mediator keeps a denied path closed once its cover has fallen off. */
        if (region->kind == REGION_DENIED)
            return false;
        if (!region->decided)
            continue;
        if (policy_observes_files(policy, METADATA, region->path, EXTENT_TREE) ||
            (region->kind == REGION_HOST &&
             policy_outlook(policy, METADATA, region->path, EXTENT_BENEATH) !=
                 OUTLOOK_ALWAYS_PERMITTED))
            return false;
    }
    return true;
}
