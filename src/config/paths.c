#include "config/paths.h"

#include <limits.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

char *path_tidy(const char *absolute)
{
    struct buffer tidy = buffer_with_limit(strlen(absolute) + 1);
    for (struct slice rest = slice_of_string(absolute), name; rest.len > 0;) {
        if (!slice_take_until(&rest, '/', &name))
            slice_take(&rest, rest.len, &name);
        if (name.len == 0 || slice_is(name, "."))
            continue;
        buffer_append_byte(&tidy, '/');
        buffer_append(&tidy, name.ptr, name.len);
    }
    if (tidy.len == 0)
        buffer_append_byte(&tidy, '/');
    return buffer_take_string(&tidy);
}

char *path_expand(const char *spelling, const char *home)
{
    if (spelling[0] == '/')
        return path_tidy(spelling);
    if (!text_equal(spelling, "~") && !text_starts_with(spelling, "~/"))
        return NULL;
    AUTO_FREE char *expanded = string_format("%s%s", home, &spelling[1]);
    return path_tidy(expanded);
}

bool path_climbs(const char *path)
{
    return strstr(path, "/../") || text_equal(path_last_name(path), "..");
}

static int rank(char byte)
{
    return byte == '\0' ? 0 : byte == '/' ? 1 : (unsigned char)byte + 1;
}

int path_compare(const char *a, const char *b)
{
    size_t i = 0;
    while (a[i] && a[i] == b[i])
        i++;
    return rank(a[i]) - rank(b[i]);
}

char *path_resolve_existing(const char *absolute)
{
    char *resolved = realpath(absolute, NULL);
    if (resolved)
        return resolved;
    AUTO_FREE char *tidy = path_tidy(absolute);
    if (strlen(tidy) >= PATH_MAX || text_equal(tidy, "/"))
        return take_ptr(&tidy);
    AUTO_FREE char *parent = path_parent(tidy);
    AUTO_FREE char *resolved_parent = path_resolve_existing(parent);
    const char *name = path_last_name(tidy);
    return text_equal(name, "..") ? path_parent(resolved_parent) : path_join(resolved_parent, name);
}
