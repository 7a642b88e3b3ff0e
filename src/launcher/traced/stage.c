/* Makes on disk what namespaces would mount (lib/view/layout.h). Nothing is made in a tree of the
 * host, and in one that a workload can write, only a single name. */
#include <fcntl.h>
#include <sys/stat.h>

#include "launcher/traced/traced.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static const char *stage;

void stage_open(const char *directory)
{
    stage = string_copy(directory);
    scratch_move(stage);
    AUTO_FREE char *shared = path_join(stage, LAYOUT_SHARED_TREE);
    must(mkdir(shared, MODE_PRIVATE_TREE), "cannot make %s", shared);
}

int stage_make_network(void)
{
    AUTO_FREE char *path = path_join(stage, "network-XXXXXX");
    return must(mkdtemp(path) ? open(path, O_PATH | O_CLOEXEC) : -1, "cannot make %s", path);
}

struct scenery {
    const struct view *view;
    int root;
    const struct region *last_link;
    struct strings directories; /* each after the one that holds it */
};

static int make_node(int dir, const char *name, const struct region *region)
{
    struct region node = *region;
    AUTO_FREE char *text = NULL;
    /* There are no datagrams here, so the name server is asked over a stream. */
    if (node.kind == REGION_TEXT && text_equal(node.path, "/etc/resolv.conf"))
        node.source = text = string_format("%soptions use-vc\n", node.source);
    return region_make_node(&node, dir, name, S_IRWXU);
}

static void make_way_to(struct scenery *scenery, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *way = string_copy_n(path, (size_t)(slash - path));
        if (mkdirat(scenery->root, &way[1], S_IRWXU) == 0)
            strings_add(&scenery->directories, way);
    }
}

/* An agent's view can hold thousands of links to one alias, and a new name costs a disk far less
 * than a new link. */
static bool repeat_link(struct scenery *scenery, const struct region *region)
{
    const struct region *last = scenery->last_link;
    scenery->last_link = region;
    return last && text_equal(last->source, region->source) &&
           linkat(scenery->root, &last->path[1], scenery->root, &region->path[1], 0) == 0;
}

static void make_up(struct scenery *scenery, const struct region *region)
{
    if (region->kind == REGION_LINK && repeat_link(scenery, region))
        return;
    if (make_node(scenery->root, &region->path[1], region) < 0) {
        make_way_to(scenery, region->path);
        must(make_node(scenery->root, &region->path[1], region), "cannot make %s in the view",
             region->path);
    }
    if (region->is_directory)
        strings_add(&scenery->directories, region->path);
}

static mode_t mode_of(const struct view *view, const char *path)
{
    const struct region *region = view_find(view, path);
    if (region && region->kind == REGION_DENIED)
        return view_has_region_beneath(view, path) ? MODE_ENTER_ONLY : 0;
    bool is_listable = region && text_equal(region->path, path) && (region->access & ACCESS_LIST);
    return is_listable || view->profile == PROFILE_ENVIRONMENT ? MODE_LISTABLE : MODE_ENTER_ONLY;
}

static void seal(const struct scenery *scenery)
{
    for (size_t i = scenery->directories.count; i-- > 0;) {
        const char *path = scenery->directories.items[i];
        must(fchmodat(scenery->root, &path[1], mode_of(scenery->view, path), 0),
             "cannot close %s in the view", path);
    }
    must(fchmodat(scenery->root, ".", mode_of(scenery->view, "/"), 0), "cannot close the view");
}

static bool is_made_up(const struct region *region)
{
    return !region || !(region->kind == REGION_HOST || region->kind == REGION_BORROWED ||
                        region->kind == REGION_PROC || region_is_private_tree(region));
}

/* A region is never looked up through the tree that holds it, but must show in its listing. */
static void show_in_tree(const struct view_layout *layout, const struct region *tree,
                         const struct region *region)
{
    AUTO_CLOSE int dir = layout_open(layout, tree, tree->path, O_PATH);
    make_node(dir, path_last_name(region->path), region);
}

static char *make_tree(void)
{
    char *path = scratch_make_tree();
    if (!path)
        fail(STEP_APPLY, "cannot make a private tree in %s", stage);
    return path;
}

int stage_lay_out(const struct view *view, struct view_layout *ret)
{
    AUTO_FREE char *made_up = make_tree(), *directory = path_parent(made_up);
    layout_init(ret, view, directory);
    for (size_t i = 0; i < ret->tree_count; i++)
        if (ret->trees[i].region->kind == REGION_SCRATCH)
            free(make_tree());

    AUTO_CLOSE int root = must(open(made_up, O_PATH | O_CLOEXEC), "cannot open %s", made_up);
    struct scenery scenery = { .view = view, .root = root };
    for (const struct region *region = view->regions; region < view->regions + view->count;
         region++) {
        AUTO_FREE char *parent = path_parent(region->path);
        const struct region *outer = view_find(view, parent);
        /* A mount would be refused for the same reasons. */
        if (region->kind == REGION_HOST || region->kind == REGION_BORROWED)
            close(region_open_source(region, "", &(struct stat){ 0 }));
        if (is_made_up(region) || is_made_up(outer))
            make_up(&scenery, region);
        if (outer && region_is_private_tree(outer))
            show_in_tree(ret, outer, region);
    }
    seal(&scenery);
    strings_done(&scenery.directories);
    return must(open(directory, O_PATH | O_CLOEXEC), "cannot open %s", directory);
}
