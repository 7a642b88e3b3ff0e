#include "lib/view/view.h"

#include <stdint.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"

void view_add(struct view *view, struct region region)
{
    region.path = string_copy(region.path);
    region.source = region.source ? string_copy(region.source) : NULL;
    *ARRAY_APPEND(view->regions, view->count) = region;
}

void view_add_tree(struct view *view, const char *path, enum region_kind kind, unsigned access)
{
    view_add(view, (struct region){ .path = (char *)path,
                                    .kind = kind,
                                    .is_directory = true,
                                    .access = ACCESS_STAT | access });
}

void view_add_all(struct view *view, const struct view *other)
{
    for (size_t i = 0; i < other->count; i++)
        view_add(view, other->regions[i]);
}

void view_done(struct view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        free(view->regions[i].path);
        free(view->regions[i].source);
    }
    free(view->regions);
    *view = (struct view){ 0 };
}

static int rank(char c)
{
    return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

/* Compares `a` with the first `b_len` bytes of `b`. */
static int compare_with_prefix(const char *a, const char *b, size_t b_len)
{
    size_t i = 0;
    while (i < b_len && a[i] != '\0' && a[i] == b[i])
        i++;
    return rank(a[i]) - (i < b_len ? rank(b[i]) : 0);
}

int view_compare_paths(const char *a, const char *b)
{
    return compare_with_prefix(a, b, SIZE_MAX);
}

/* How many regions sort at or before the first `len` bytes of `path`. */
static size_t count_up_to(const struct view *view, const char *path, size_t len)
{
    size_t low = 0, high = view->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_with_prefix(view->regions[middle].path, path, len) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct region *view_find(const struct view *view, const char *path)
{
    for (size_t len = strlen(path); len > 0;) {
        size_t count = count_up_to(view, path, len);
        if (count == 0)
            return NULL;
        const struct region *nearest = &view->regions[count - 1];
        if (path_is_within(path, nearest->path))
            return nearest;
        /* A region that encloses `path` also encloses whatever sorts between the two. */
        size_t shared = 0;
        for (size_t i = 0; i < len && path[i] == nearest->path[i]; i++)
            if (path[i] == '/')
                shared = i;
        len = shared;
    }
    return NULL;
}

bool view_has_region_beneath(const struct view *view, const char *path)
{
    size_t count = count_up_to(view, path, SIZE_MAX);
    return count < view->count && path_is_beneath(view->regions[count].path, path);
}
