/* Turns a heap of wished-for regions into a view that can be enforced. */
#include "lib/view/view.h"

#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    ACCESS_CONTENT = ACCESS_LIST | ACCESS_READ | ACCESS_WRITE
};

/* Of several regions at one path, the lowest number counts. */
static int precedence(const struct region *region)
{
    if (region->is_fallback)
        return 4;
    if (region->kind == REGION_DENIED)
        return 1;
    if (region->kind != REGION_HOST)
        return 0;
    return region->decided ? 2 : 3;
}

static int compare_regions(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    int order = view_compare_paths(a->path, b->path);
    if (order == 0)
        order = precedence(a) - precedence(b);
    return order != 0 ? order : (int)a->kind - (int)b->kind;
}

/* Gives `region` what the host region `outer`, at or above its path, allows. */
static void inherit(struct region *region, const struct region *outer)
{
    /* A list means the same beneath /usr as anywhere else. */
    if (region->is_granted && !outer->is_granted && !text_equal(region->path, outer->path))
        return;
    /* The program and its libraries are read with no decision, but never changed without one. */
    if (outer->decided && !region->decided)
        region->stays_read_only = true;
    region->access |= outer->access;
    if (region->stays_read_only)
        region->access &= ~(unsigned)ACCESS_WRITE;
}

static void merge_into(struct region *kept, const struct region *twin)
{
    kept->conceals |= twin->conceals;
    kept->decided |= kept->kind == REGION_EMPTY && twin->kind == REGION_EMPTY && twin->decided;
    if (kept->kind != REGION_HOST || twin->kind != REGION_HOST)
        return;
    /* Any file may be there only if one of the two lets any file be read. */
    if (twin->inode == 0 && (twin->access & ACCESS_READ)) {
        kept->inode = 0;
    } else if (!(kept->access & ACCESS_READ)) {
        kept->device = twin->device;
        kept->inode = twin->inode;
    }
    kept->stays_read_only |= twin->stays_read_only;
    kept->is_granted |= twin->is_granted;
    kept->follows_name |= twin->follows_name;
    kept->survives_deny |= twin->survives_deny;
    inherit(kept, twin);
}

/* Whether `region` adds anything, given the innermost region above it. */
static bool is_needed(const struct region *region, const struct region *outer, bool is_denied)
{
    bool is_visible = outer && outer->kind == REGION_HOST;
    if (region->kind == REGION_DENIED)
        return is_visible;
    if (is_denied && !region->survives_deny)
        return false;
    if (is_visible && (region->kind == REGION_LINK || region->is_fallback))
        return false;
    if (is_visible && region->kind == REGION_HOST)
        return region->access != outer->access || region->decided != outer->decided ||
               (region->is_granted && !outer->is_granted);
    return !outer ||
           (outer->is_directory && outer->kind != REGION_PROC && outer->kind != REGION_TERMINALS);
}

/* The workload can rename whatever lies in a private tree, except a mount point. So a region deeper
 * in one hangs from a made-up directory, which is mounted directly inside it. */
static void add_anchor(struct view *view, const struct region *region, const struct region *tree)
{
    const char *end = strchrnul(region->path + strlen(tree->path) + 1, '/');
    if (*end == '\0')
        return;
    AUTO_FREE char *path = string_copy_n(region->path, (size_t)(end - region->path));
    view_add_tree(view, path, REGION_EMPTY, 0);
}

static void merge_twins(struct view *view, const struct view *sorted)
{
    for (size_t i = 0; i < sorted->count; i++) {
        struct region *last = view->count ? &view->regions[view->count - 1] : NULL;
        if (last && text_equal(last->path, sorted->regions[i].path))
            merge_into(last, &sorted->regions[i]);
        else
            view_add(view, sorted->regions[i]);
    }
}

static void nest(struct view *view, const struct view *unique)
{
    const char *denied_tree = NULL;
    for (size_t i = 0; i < unique->count; i++) {
        struct region region = unique->regions[i];
        const struct region *outer = view_find(view, region.path);
        bool is_denied = denied_tree && path_is_within(region.path, denied_tree);
        if (region.kind == REGION_DENIED && !is_denied)
            denied_tree = region.path;
        if (region.kind == REGION_HOST && outer && outer->kind == REGION_HOST)
            inherit(&region, outer);
        if (!is_needed(&region, outer, is_denied))
            continue;
        if (outer && region_is_private_tree(outer))
            add_anchor(view, &region, outer);
        view_add(view, region);
    }
}

static unsigned own_floor(const struct view *view, const struct region *region)
{
    if (!region->decided)
        return region->access;
    /* For FILTER_FREE_METADATA. The right would pass down to a directory that Box has made up. */
    bool lists =
        view->profile == PROFILE_ENVIRONMENT && !view_has_region_beneath(view, region->path);
    /* The kernel must read a file to run it, and exec cannot be performed for the caller. */
    return ACCESS_STAT | (lists ? region->access & ACCESS_LIST : 0) |
           (region->access & ACCESS_EXEC ? ACCESS_EXEC | ACCESS_READ : 0);
}

/* What Landlock would allow in `region` if the rights of `outer` passed down, as they do. */
static unsigned leak_from(const struct region *outer, const struct region *region)
{
    if (region->kind != REGION_HOST && region->kind != REGION_DENIED)
        return region->conceals ? outer->floor & (ACCESS_CONTENT | ACCESS_CONNECT) : 0;
    unsigned leak = outer->floor & ~(region->decided ? 0 : region->access);
    if (region->is_directory)
        return leak & (ACCESS_CONTENT | ACCESS_CONNECT);
    /* A read-only mount protects a single file, unless it lies over a writable one: an editor's
     * rename would take that mount away. */
    return leak & (ACCESS_READ | ACCESS_CONNECT | (outer->kind == REGION_HOST ? ACCESS_WRITE : 0));
}

/* Looks at each region beneath the one at `index`. */
static void close_leaks(struct view *view, size_t index)
{
    struct region *outer = &view->regions[index];
    unsigned leaks = 0;
    for (size_t i = index + 1; i < view->count; i++) {
        const struct region *region = &view->regions[i];
        if (!path_is_beneath(region->path, outer->path))
            break;
        unsigned leak = leak_from(outer, region);
        /* Box's own regions are known not to be sockets. */
        leaks |= region->survives_deny ? leak & ~(unsigned)ACCESS_CONNECT : leak;
    }
    if (leaks & ACCESS_CONNECT)
        view->mediates_connect = true;
    if (!(leaks & ACCESS_CONTENT))
        return;
    view->mediates_paths = true;
    /* Nothing runs from a private tree, so the mediator can serve all of it. */
    if (region_is_private_tree(outer))
        outer->floor &= ~(unsigned)ACCESS_CONTENT;
    else
        view->floor_holds_opens = false;
}

static void plan_enforcement(struct view *view, int landlock_abi)
{
    view->floor_holds_opens = view->profile != PROFILE_ENVIRONMENT;
    view->mediates_paths = profile_runs_commands(view->profile);
    view->mediates_connect = landlock_abi < LANDLOCK_ABI_UNIX;
    for (size_t i = 0; i < view->count; i++) {
        struct region *region = &view->regions[i];
        region->floor = own_floor(view, region);
        view->mediates_paths |=
            region->decided || region->kind == REGION_DENIED || region->follows_name;
        if (region->decided && (region->floor & ACCESS_READ))
            view->floor_holds_opens = false;
        close_leaks(view, i);
    }
}

void view_finish(struct view *view, int landlock_abi)
{
    AUTO_VIEW struct view wished = *view;
    AUTO_VIEW struct view unique = { 0 };
    *view = (struct view){ .profile = wished.profile };
    if (wished.count > 0)
        qsort(wished.regions, wished.count, sizeof(*wished.regions), compare_regions);
    merge_twins(&unique, &wished);
    nest(view, &unique);
    plan_enforcement(view, landlock_abi);
}
