#include "cli/init/host.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/openat2.h>

#include "config/paths.h"
#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

const char *operator_variable(const char *name)
{
    const char *value = getenv(name);
    return value && slice_trim(slice_of_string(value)).len > 0 ? value : NULL;
}

char *xdg_path(const char *variable, const char *home, const char *fallback, const char *name)
{
    /* The XDG specification has a relative value ignored. */
    const char *base = operator_variable(variable);
    AUTO_FREE char *path = base && base[0] == '/' ? path_join(base, name)
                                                  : string_format("%s/%s/%s", home, fallback, name);
    return path_resolve_existing(path);
}

bool leads_through(const char *path, const char *tree)
{
    AUTO_STRINGS struct strings way = { 0 };
    path_add_way(path, &way);
    for (size_t i = 0; i < way.count; i++)
        if (path_is_within(way.items[i], tree))
            return true;
    return false;
}

char *lasting_directory(const char *entry)
{
    /* A version manager's directory is often a link that lasts for one terminal. */
    bool is_passing = path_is_within(entry, "/run/user") || path_is_within(entry, "/tmp") ||
                      strstr(entry, "/fnm_multishells/");
    return is_passing || path_climbs(entry) ? path_resolve_existing(entry) : path_tidy(entry);
}

char *find_program(const char *name, const char *avoided)
{
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, operator_variable("PATH") ?: "/usr/bin:/bin", ':');
    for (size_t i = 0; i < directories.count; i++) {
        if (directories.items[i][0] != '/')
            continue;
        AUTO_FREE char *directory = lasting_directory(directories.items[i]);
        AUTO_FREE char *path = path_join(directory, name);
        if (path_is_program(path) && !(avoided && leads_through(path, avoided)))
            return take_ptr(&path);
    }
    return NULL;
}

void find_matches(const char *directory, const char *pattern, struct strings *paths)
{
    AUTO_BUFFER struct buffer whole =
        buffer_with_limit(2 * strlen(directory) + strlen(pattern) + 1);
    for (const char *c = directory; *c; c++)
        buffer_printf(&whole, "%s%c", strchr("*?[]{},\\", *c) ? "\\" : "", *c);
    buffer_printf(&whole, "/%s", pattern);
    glob_t found = { 0 };
    if (glob(buffer_string(&whole), GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strings_add_owned(paths, path_tidy(found.gl_pathv[i]));
    globfree(&found);
}

bool file_holds(int folder, const char *name, struct slice text, bool is_whole)
{
    AUTO_CLOSE int fd = file_open(folder, name, O_RDONLY | O_NONBLOCK, 0, RESOLVE_NO_SYMLINKS);
    AUTO_FREE char *found = memory_zeroed(text.len + 1, 1);
    return fd >= 0 && pread(fd, found, text.len + is_whole, 0) == (ssize_t)text.len &&
           slice_equal(slice_of(found, text.len), text);
}
