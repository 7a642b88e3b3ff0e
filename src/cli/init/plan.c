#include "cli/init/plan.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/paths.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"

void plan_done(struct plan *plan)
{
    char *texts[] = { plan->home,           plan->project,          plan->name,
                      plan->directory,      plan->box_dir,          plan->agent_home,
                      plan->tool_home,      plan->model.url,        plan->model.host,
                      plan->agent.settings, plan->tools.git_ignore, plan->git.outer_directory,
                      plan->git.user_name,  plan->git.user_email,   plan->model.path };
    struct strings *lists[] = {
        &plan->search_path,     &plan->agent.command,    &plan->agent.env,
        &plan->agent.read,      &plan->agent.exec,       &plan->agent.shell_programs,
        &plan->tools.programs,  &plan->tools.env,        &plan->tools.read,
        &plan->git.directories, &plan->git.closed_trees, &plan->git.closed_names,
        &plan->secret_files,    &plan->warnings,
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_done(lists[i]);
}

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

void plan_add_to_path(struct plan *plan, const char *program)
{
    AUTO_FREE char *directory = path_parent(program);
    if (!path_is_within(directory, "/usr/bin") && !strings_contain(&plan->search_path, directory))
        strings_add(&plan->search_path, directory);
}

void plan_add_grant(const struct plan *plan, struct strings *list, const char *path)
{
    AUTO_FREE char *canonical = realpath(path, NULL);
    if (!canonical || path_is_within(canonical, plan->project))
        return;
    /* The grants of one list cannot nest. */
    AUTO_STRINGS struct strings old = *list;
    *list = (struct strings){ 0 };
    bool is_covered = false;
    for (size_t i = 0; i < old.count; i++) {
        is_covered |= path_is_within(canonical, old.items[i]);
        if (!path_is_beneath(old.items[i], canonical))
            strings_add(list, old.items[i]);
    }
    if (!is_covered)
        strings_add(list, canonical);
}

bool has_entry(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    struct stat status;
    return lstat(path, &status) == 0;
}
