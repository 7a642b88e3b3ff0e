/* Where a view's paths lie on the host, when no mounts put them in place.
 *
 * Host regions stay where they are. The rest lies in a directory of the sandbox's own: everything
 * made up under 0, at its path in the view, and each private tree under the next number. The tree
 * that sandboxes share lies beside that directory. */
#pragma once

#include <limits.h>

#include "lib/view/view.h"

#define LAYOUT_SHARED_TREE "shared"

struct layout_tree {
    const struct region *region;
    char *host_path;
};

struct view_layout {
    const struct view *view;
    char *made_up;
    struct layout_tree *trees;
    size_t tree_count;
};

/* Touches no file. `directory` is canonical, and `view` must outlive the layout. */
void layout_init(struct view_layout *layout, const struct view *view, const char *directory);
void layout_done(struct view_layout *layout);

/* Gives the host's path for canonical `path`, which lies in `region`. /proc is the host's own, and
 * so must be guarded by whoever shows it. */
int layout_locate(const struct view_layout *layout, const struct region *region, const char *path,
                  char ret[PATH_MAX]) MUST_CHECK;
/* Opens that, following no link. A region that is no longer what was judged gives -EACCES. */
int layout_open(const struct view_layout *layout, const struct region *region, const char *path,
                int flags) MUST_CHECK;
/* Turns the host's path of a made-up or private file into the view's. Leaves any other. */
void layout_name(const struct view_layout *layout, char path[PATH_MAX]);
