#include "lib/sys/helper.h"

#include <errno.h>

#include "lib/base/memory.h"
#include "lib/base/path.h"

const char *helper_box_program = "/proc/self/exe";

/* `built` and `installed` are relative to the folder of Box's own program. */
static int locate(const char *built, const char *installed, char **ret_path, struct error *err)
{
    AUTO_FREE char *program = realpath(helper_box_program, NULL);
    if (!program)
        return error_system(err, -errno, "cannot find Box's own program through /proc");
    AUTO_FREE char *dir = path_parent(program);
    AUTO_FREE char *built_path = path_join(dir, built);
    AUTO_FREE char *installed_path = path_join(dir, installed);

    char *path = realpath(built_path, NULL) ?: realpath(installed_path, NULL);
    if (!path)
        return error_of_machine(
            err, error_system(err, -errno, "Box is not fully installed: %s", installed_path));
    *ret_path = path;
    return 0;
}

int helper_locate(const char *folder, const char *name, char **ret_path, struct error *err)
{
    AUTO_FREE char *built = string_format("src/%s/%s", folder, name);
    AUTO_FREE char *installed = string_format("../libexec/box/%s", name);
    return locate(built, installed, ret_path, err);
}

int helper_locate_data(const char *name, char **ret_path, struct error *err)
{
    AUTO_FREE char *installed = string_format("../share/box/%s", name);
    return locate(name, installed, ret_path, err);
}

pid_t helper_start(const char *folder, char **argv, struct spawn spawn, const int *fds,
                   size_t fd_count, struct error *err)
{
    AUTO_FREE char *name = string_format("box-%s", folder), *path = NULL;
    int r = helper_locate(folder, name, &path, err);
    if (r < 0)
        return r;
    spawn.path = path;
    spawn.argv = argv;
    argv[0] = argv[0] ?: path;
    spawn.has_own_session = !spawn.has_own_group;
    pid_t pid = spawn_start(&spawn, fds, fd_count);
    return pid < 0 ? error_system(err, pid, "cannot start %s", path) : pid;
}
