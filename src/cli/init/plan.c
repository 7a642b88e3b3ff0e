#include "cli/init/plan.h"

#include "lib/base/memory.h"
#include "lib/base/path.h"

void plan_done(struct plan *plan)
{
    char *texts[] = { plan->home,       plan->project,        plan->name,      plan->directory,
                      plan->box_dir,    plan->agent_home,     plan->tool_home, plan->model.url,
                      plan->model.host, plan->agent.settings, plan->model.path };
    struct strings *lists[] = {
        &plan->search_path,    &plan->agent.command, &plan->agent.env,
        &plan->agent.read,     &plan->agent.exec,    &plan->agent.shell_programs,
        &plan->tools.programs, &plan->tools.env,     &plan->tools.read,

        &plan->warnings,
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_done(lists[i]);
    protection_done(&plan->protection);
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
