#include "config/paths.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

char *path_tidy(const char *absolute)
{
    struct buffer tidy = buffer_with_limit(strlen(absolute) + 1);
    for (struct slice rest = slice_of_string(absolute); rest.len > 0;) {
        struct slice name = slice_take_field(&rest, '/');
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

static bool is_pattern_character(char character)
{
    return character && strchr("*?[]{}", character);
}

char *path_escape(const char *path)
{
    AUTO_BUFFER struct buffer spelling = buffer_with_limit(2 * strlen(path));
    for (; *path; path++)
        buffer_printf(&spelling, "%s%c", is_pattern_character(*path) ? "\\" : "", *path);
    return string_copy(buffer_string(&spelling));
}

char *path_unescape(const char *spelling)
{
    AUTO_BUFFER struct buffer path = buffer_with_limit(strlen(spelling));
    for (; *spelling; spelling++) {
        if (is_pattern_character(*spelling))
            return NULL;
        spelling += spelling[0] == '\\' && is_pattern_character(spelling[1]);
        buffer_append(&path, spelling, 1);
    }
    return string_copy(buffer_string(&path));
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

/* The kernel's MAXSYMLINKS. */
enum {
    LINKS_MAX = 40
};

char *path_resolve_noting_links(const char *absolute, struct strings *links)
{
    AUTO_FREE char *resolved = string_copy("/");
    AUTO_FREE char *rest = string_copy(absolute);
    int followed = 0;
    for (const char *next = rest; *(next += strspn(next, "/"));) {
        AUTO_FREE char *name = string_copy_n(next, strcspn(next, "/"));
        next += strlen(name);
        if (text_equal(name, "."))
            continue;
        AUTO_FREE char *path =
            text_equal(name, "..") ? path_parent(resolved) : path_join(resolved, name);
        char target[PATH_MAX];
        ssize_t len = readlink(path, target, sizeof(target) - 1);
        if (len < 0 && errno == EINVAL) {
            string_replace(&resolved, take_ptr(&path));
            continue;
        }
        if (len < 0 || ++followed > LINKS_MAX)
            return NULL;
        target[len] = '\0';
        strings_add(links, path);
        if (target[0] == '/')
            string_replace(&resolved, string_copy("/"));
        string_replace(&rest, string_format("%s/%s", target, next));
        next = rest;
    }
    return take_ptr(&resolved);
}

void path_add_way(const char *absolute, struct strings *way)
{
    free(path_resolve_noting_links(absolute, way));
    strings_add_owned(way, path_resolve_existing(absolute));
}

bool path_is_public(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !(status.st_mode & S_IROTH) ||
        (S_ISDIR(status.st_mode) && !(status.st_mode & S_IXOTH)))
        return false;
    AUTO_FREE char *parent = path_parent(path);
    return text_equal(parent, "/") || path_is_public(parent);
}

bool path_is_program(const char *path)
{
    return file_type(path) == S_IFREG && access(path, X_OK) == 0;
}

char *path_search(const char *search_path, const char *name)
{
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, search_path, ':');
    for (size_t i = 0; i < directories.count; i++) {
        AUTO_FREE char *path = path_join(directories.items[i], name);
        if (directories.items[i][0] == '/' && path_is_program(path))
            return path_tidy(path);
    }
    return NULL;
}
