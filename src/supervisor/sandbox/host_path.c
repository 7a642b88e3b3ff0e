#include "supervisor/sandbox/host_path.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* The kernel's MAXSYMLINKS. */
enum {
    LINKS_MAX = 40
};

static void replace(char **owner, char *text)
{
    free(*owner);
    *owner = text;
}

char *view_add_links_to(struct view *view, const char *spelled)
{
    AUTO_FREE char *resolved = string_copy("/");
    AUTO_FREE char *rest = string_copy(spelled);
    int links = 0;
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
            replace(&resolved, take_ptr(&path));
            continue;
        }
        if (len < 0 || ++links > LINKS_MAX)
            return NULL;
        target[len] = '\0';
        view_add(view, (struct region){ .path = path,
                                        .kind = REGION_LINK,
                                        .source = target,
                                        .access = ACCESS_STAT,
                                        .survives_deny = true });
        if (target[0] == '/')
            replace(&resolved, string_copy("/"));
        replace(&rest, string_format("%s/%s", target, next));
        next = rest;
    }
    return take_ptr(&resolved);
}

bool view_add_host_path(struct view *view, const char *spelled, struct region like)
{
    AUTO_FREE char *path = view_add_links_to(view, spelled);
    struct stat status;
    if (!path || stat(path, &status) < 0)
        return false;
    like.path = path;
    like.kind = REGION_HOST;
    like.is_directory = S_ISDIR(status.st_mode);
    view_add(view, like);
    return true;
}
