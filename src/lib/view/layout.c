#include "lib/view/layout.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void layout_init(struct view_layout *layout, const struct view *view, const char *directory)
{
    *layout = (struct view_layout){ .view = view, .made_up = path_join(directory, "0") };
    AUTO_FREE char *stage = path_parent(directory);
    unsigned number = 0;
    for (const struct region *region = view->regions; region < view->regions + view->count;
         region++)
        if (region_is_private_tree(region))
            *ARRAY_APPEND(layout->trees, layout->tree_count) =
                (struct layout_tree){ region, region->kind == REGION_SHARED
                                                  ? path_join(stage, LAYOUT_SHARED_TREE)
                                                  : string_format("%s/%u", directory, ++number) };
}

void layout_done(struct view_layout *layout)
{
    for (size_t i = 0; i < layout->tree_count; i++)
        free(layout->trees[i].host_path);
    free(layout->trees);
    free(layout->made_up);
    *layout = (struct view_layout){ 0 };
}

static int join(char ret[PATH_MAX], const char *top, const char *rest)
{
    size_t top_len = strlen(top), rest_len = strlen(rest);
    if (top_len + rest_len >= PATH_MAX)
        return -ENAMETOOLONG;
    memmove(&ret[top_len], rest, rest_len + 1);
    mempcpy(ret, top, top_len); /* the end is there already */
    return 0;
}

int layout_locate(const struct view_layout *layout, const struct region *region, const char *path,
                  char ret[PATH_MAX])
{
    const char *rest = region ? &path[strlen(region->path)] : path;
    if (region && *rest && !region->is_directory && region->kind != REGION_LINK)
        return -ENOTDIR;
    if (region && (region->kind == REGION_HOST || region->kind == REGION_PROC))
        return join(ret, "", path);
    if (region && region->kind == REGION_BORROWED)
        return join(ret, region->source, "");
    for (size_t i = 0; i < layout->tree_count; i++)
        if (layout->trees[i].region == region)
            return join(ret, layout->trees[i].host_path, rest);
    return join(ret, layout->made_up, text_equal(path, "/") ? "" : path);
}

/* A mount would have stayed with the file that was judged. */
static bool is_still_itself(const struct region *region, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode) &&
           S_ISLNK(status.st_mode) == (region->kind == REGION_LINK) &&
           (!region->inode || (status.st_dev == region->device && status.st_ino == region->inode));
}

int layout_open(const struct view_layout *layout, const struct region *region, const char *path,
                int flags)
{
    char host_path[PATH_MAX];
    int r = layout_locate(layout, region, path, host_path);
    AUTO_CLOSE int fd =
        r < 0 ? r : file_open(AT_FDCWD, host_path, flags | O_NOFOLLOW, 0, RESOLVE_NO_SYMLINKS);
    if (fd >= 0 && region && !region->is_directory && !is_still_itself(region, fd))
        return -EACCES;
    return take_fd(&fd);
}

static bool replace_top(char path[PATH_MAX], const char *top, const char *replacement)
{
    return path_is_within(path, top) && join(path, replacement, &path[strlen(top)]) == 0;
}

void layout_name(const struct view_layout *layout, char path[PATH_MAX])
{
    if (path[0] != '/')
        return;
    for (size_t i = 0; i < layout->tree_count; i++)
        if (replace_top(path, layout->trees[i].host_path, layout->trees[i].region->path))
            return;
    if (replace_top(path, layout->made_up, "") && !path[0])
        memcpy(path, "/", sizeof("/"));
}
