#include "cli/init/host.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/paths.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/slice.h"
#include "lib/base/string_list.h"

const char *operator_variable(const char *name)
{
    const char *value = getenv(name);
    return value && slice_trim(slice_of_string(value)).len > 0 ? value : NULL;
}

char *find_program(const char *name, const char *avoided)
{
    const char *search_path = operator_variable("PATH");
    AUTO_STRINGS struct strings directories = { 0 };
    strings_split(&directories, search_path ? search_path : "/usr/bin:/bin", ':');
    for (size_t i = 0; i < directories.count; i++) {
        if (directories.items[i][0] != '/')
            continue;
        /* A version manager's directory is often a link that lasts for one terminal. */
        AUTO_FREE char *directory = path_resolve_existing(directories.items[i]);
        AUTO_FREE char *path = path_join(directory, name);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
            !(avoided && path_is_within(path, avoided)))
            return take_ptr(&path);
    }
    return NULL;
}

bool has_entry(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    struct stat status;
    return lstat(path, &status) == 0;
}
