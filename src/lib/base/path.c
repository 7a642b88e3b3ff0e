#include "lib/base/path.h"

#include <string.h>

#include "lib/base/memory.h"

static bool is_root(const char *path)
{
    return path[0] == '/' && path[1] == '\0';
}

bool path_is_canonical(const char *path)
{
    const char *last = path_last_name(path);
    return is_root(path) || (path[0] == '/' && !strstr(path, "//") && !strstr(path, "/./") &&
                             !strstr(path, "/../") && last[0] != '\0' && strcmp(last, ".") != 0 &&
                             strcmp(last, "..") != 0);
}

bool path_is_within(const char *path, const char *tree)
{
    if (is_root(tree))
        return path[0] == '/';
    size_t len = strlen(tree);
    return strncmp(path, tree, len) == 0 && (path[len] == '\0' || path[len] == '/');
}

bool path_is_beneath(const char *path, const char *tree)
{
    return path_is_within(path, tree) && strcmp(path, tree) != 0;
}

const char *path_find_tree(const struct strings *trees, const char *path)
{
    for (size_t i = 0; i < trees->count; i++)
        if (path_is_within(path, trees->items[i]))
            return trees->items[i];
    return NULL;
}

bool path_overlaps(const char *a, const char *b)
{
    return path_is_within(a, b) || path_is_within(b, a);
}

const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_join(const char *dir, const char *name)
{
    return string_format("%s/%s", is_root(dir) ? "" : dir, name);
}

char *path_parent(const char *absolute)
{
    const char *slash = strrchr(absolute, '/');
    if (!slash || slash == absolute)
        return string_copy("/");
    return string_copy_n(absolute, (size_t)(slash - absolute));
}

char *path_abbreviate(const char *path, const char *home)
{
    if (is_root(home) || !path_is_within(path, home))
        return string_copy(path);
    return string_format("~%s", path + strlen(home));
}
