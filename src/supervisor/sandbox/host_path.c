#include "supervisor/sandbox/host_path.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/paths.h"
#include "lib/base/memory.h"

char *view_add_links_to(struct view *view, const char *spelled)
{
    AUTO_STRINGS struct strings links = { 0 };
    char *resolved = path_resolve_noting_links(spelled, &links);
    for (size_t i = 0; i < links.count; i++) {
        char target[PATH_MAX] = "";
        if (readlink(links.items[i], target, sizeof(target) - 1) > 0)
            view_add(view, (struct region){ .path = links.items[i],
                                            .kind = REGION_LINK,
                                            .source = target,
                                            .access = ACCESS_STAT,
                                            .survives_deny = true });
    }
    return resolved;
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
