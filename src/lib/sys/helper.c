#include "lib/sys/helper.h"

#include <errno.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"

int helper_locate(const char *folder, const char *name, char **ret_path, struct error *err)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return error_system(err, -errno, "cannot find Box's own program through /proc");
    AUTO_FREE char *dir = path_parent(program);
    AUTO_FREE char *installed = string_format("%s/../libexec/box/%s", dir, name);
    AUTO_FREE char *built = string_format("%s/src/%s/%s", dir, folder, name);

    char *path = realpath(built, NULL);
    if (!path)
        path = realpath(installed, NULL);
    if (!path)
        return error_of_machine(
            err, error_system(err, -errno, "Box is not fully installed: %s", installed));
    *ret_path = path;
    return 0;
}
