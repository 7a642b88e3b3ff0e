/* Puts a plan on disk. The agent's home may hold whatever an earlier run left there, so no link in
 * it is followed. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/init/plan.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "supervisor/commands/shell.h"
#include "supervisor/run/sources.h"
#include "supervisor/state/box_dir.h"

enum {
    OLD_COPIES_MAX = 1000,
};

/* A name that was made, or else a file that was renamed to `kept_as`. */
struct installed_name {
    char *path, *kept_as;
};

struct installation {
    struct installed_name *changes;
    size_t count;
    struct error *err;
};

static void note(struct installation *installation, const char *path, char *kept_as)
{
    *ARRAY_APPEND(installation->changes, installation->count) =
        (struct installed_name){ string_copy(path), kept_as };
}

static int open_parent(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return file_open(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
}

static void undo(const struct installed_name *change)
{
    AUTO_CLOSE int parent = open_parent(change->path);
    const char *name = path_last_name(change->path);
    if (change->kept_as)
        renameat(parent, change->kept_as, parent, name);
    else if (unlinkat(parent, name, 0) < 0)
        unlinkat(parent, name, AT_REMOVEDIR);
}

static int make_directory(struct installation *installation, const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return S_ISDIR(status.st_mode)
                   ? 0
                   : error_system(installation->err, -ENOTDIR, "cannot use %s", path);
    AUTO_FREE char *parent_path = path_parent(path);
    int r = make_directory(installation, parent_path);
    if (r < 0)
        return r;
    AUTO_CLOSE int parent = open_parent(path);
    r = parent < 0 ? parent : or_errno(mkdirat(parent, path_last_name(path), 0700));
    if (r < 0)
        return error_system(installation->err, r, "cannot create %s", path);
    note(installation, path, NULL);
    return 0;
}

static int set_aside(struct installation *installation, int parent, const char *path)
{
    const char *name = path_last_name(path);
    for (int number = 1; number <= OLD_COPIES_MAX; number++) {
        AUTO_FREE char *old =
            number == 1 ? string_format("%s.old", name) : string_format("%s.old%d", name, number);
        if (faccessat(parent, old, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (renameat(parent, name, parent, old) < 0)
            return -errno;
        note(installation, path, take_ptr(&old));
        return 0;
    }
    return -EEXIST;
}

static int make_file(struct installation *installation, const char *directory, const char *relative,
                     struct slice content, bool replaces)
{
    AUTO_FREE char *path = path_join(directory, relative);
    AUTO_FREE char *parent_path = path_parent(path);
    int r = make_directory(installation, parent_path);
    if (r < 0)
        return r;
    const char *name = path_last_name(path);
    AUTO_CLOSE int parent = open_parent(path);
    r = parent < 0 ? parent : 0;
    if (r == 0 && faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!replaces || file_holds(parent, name, content, true))
            return 0;
        r = set_aside(installation, parent, path);
    }
    AUTO_CLOSE int fd = r < 0 ? r : file_open(parent, name, O_WRONLY | O_CREAT | O_EXCL, 0600, 0);
    if (fd >= 0)
        note(installation, path, NULL);
    r = fd < 0 ? fd : file_write_all(fd, content);
    return r < 0 ? error_system(installation->err, r, "cannot write %s", path) : 0;
}

static int fill_home(struct installation *installation, const char *home,
                     const struct strings *entries, bool replaces)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < entries->count; i++) {
        const char *entry = entries->items[i];
        AUTO_FREE char *name = string_copy_n(entry, strcspn(entry, "="));
        r = make_file(installation, home, name, slice_of_string(&entry[strlen(name) + 1]),
                      replaces);
    }
    return r;
}

static int make_files(struct installation *installation, const struct plan *plan, bool renews)
{
    AUTO_BUFFER struct buffer config = buffer_with_limit(CONFIG_BYTES_MAX);
    AUTO_BUFFER struct buffer policy = buffer_with_limit(CONFIG_POLICY_BYTES_MAX);
    plan_write_config(plan, &config);
    plan_write_policy(plan, &policy);
    if (config.overflowed || policy.overflowed)
        return error_set(installation->err, -E2BIG,
                         "the project needs larger files than Box loads");

    AUTO_FREE char *state_parent = path_parent(plan->box_dir);
    return make_directory(installation, plan->agent_home) ?: make_directory(installation, state_parent)
?: fill_home(installation, plan->agent_home, &plan->files, false)
?: fill_home(installation, plan->agent_home, &plan->copies, renews)
?: fill_home(installation, plan->agent_home, &plan->protection.files, renews)
?: make_file(installation, plan->directory, POLICY_NAME, buffer_slice(&policy), renews)
?: make_file(installation, plan->directory, CONFIG_NAME, buffer_slice(&config), renews);
}

/* The checks of `box run`, bar the key's, which may be exported later. */
static int check_result(const struct plan *plan, struct error *err)
{
    AUTO(sources_done) struct sources sources = { 0 };
    AUTO(processes_done) struct processes processes = { 0 };
    int r = sources_load(&sources, plan->config_file, err)
                ?: box_dir_check(sources.config, &(bool){ false }, err);
    if (r == 0)
        r = processes_judge(sources.config, &processes, err);
    if (r == 0)
        r = shell_check(sources.config, &processes, err);
    return r < 0 ? error_wrap(err, r, "this project's box would not run") : 0;
}

int plan_install(const struct plan *plan, bool renews, struct error *err)
{
    struct installation installation = { .err = err };
    int r = make_files(&installation, plan, renews) ?: check_result(plan, err);
    for (size_t i = installation.count; i-- > 0;) {
        if (r < 0)
            undo(&installation.changes[i]);
        free(installation.changes[i].path);
        free(installation.changes[i].kept_as);
    }
    free(installation.changes);
    return r;
}
