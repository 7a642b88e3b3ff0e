#include "supervisor/files/pointee.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "supervisor/files/own_fd.h"

enum {
    LINKS_MAX = 40 /* as in the kernel */
};

static bool leads_into_a_process(const char *path)
{
    return fnmatch("/proc/*/cwd", path, 0) == 0 || fnmatch("/proc/*/fd/*", path, 0) == 0;
}

/* The links of a process are never read: they would be those of Box itself. */
static bool read_host_link(const char *path, char text[PATH_MAX])
{
    if (fnmatch("/proc/*/root", path, 0) == 0) {
        memcpy(text, "/", sizeof("/"));
        return true;
    }
    if (text_equal(path, "/proc/thread-self") || text_equal(path, "/proc/net")) {
        stpcpy(text, text_equal(path, "/proc/net") ? "self/net" : "self/task/self");
        return true;
    }
    return !path_is_beneath(path, "/proc") && link_read(AT_FDCWD, path, text) > 0;
}

int pointee_find(const char *link, const char *text, char **ret_path)
{
    AUTO_FREE char *path = text[0] == '/' ? string_copy("/") : path_parent(link);
    AUTO_FREE char *pending = string_copy(text);
    char *rest = pending, link_text[PATH_MAX];
    for (int links = 0; rest && links <= LINKS_MAX;) {
        const char *name = strsep(&rest, "/");
        if (!name[0] || text_equal(name, "."))
            continue;
        if (leads_into_a_process(path))
            return -EXDEV;
        string_replace(&path, text_equal(name, "..") ? path_parent(path) : path_join(path, name));
        if (strlen(path) >= PATH_MAX)
            return -ENAMETOOLONG;
        if (!read_host_link(path, link_text))
            continue;
        links++;
        string_replace(&path, link_text[0] == '/' ? string_copy("/") : path_parent(path));
        string_replace(&pending, string_format("%s/%s", link_text, rest ? rest : ""));
        rest = pending;
    }
    *ret_path = take_ptr(&path);
    return 0;
}
