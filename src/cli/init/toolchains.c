/* The toolchains that presets describe, and what may be a toolchain at all. */
#include "cli/init/additions.h"
#include "config/paths.h"
#include "config/process.h"
#include "config/reader.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* Whether `outer` shows `inner`, both under its spelling and where that leads. */
static bool covers(const char *outer, const char *inner)
{
    if (!path_is_within(inner, outer))
        return false;
    AUTO_FREE char *real_outer = path_resolve_existing(outer);
    AUTO_FREE char *real_inner = path_resolve_existing(inner);
    return path_is_within(real_inner, real_outer);
}

static bool is_in_system(const char *path, const char *canonical)
{
    static const char *const trees[] = { "/usr", "/bin", "/sbin", "/lib", "/lib64" };
    bool is_spelled_there = false, leads_there = false;
    for (size_t i = 0; i < ARRAY_LEN(trees); i++) {
        is_spelled_there |= path_is_within(path, trees[i]);
        leads_there |= path_is_within(canonical, trees[i]);
    }
    /* Box shows by itself what the links in /usr need of /etc. */
    return is_spelled_there && (leads_there || path_is_within(canonical, "/etc"));
}

static int check_toolchain(const struct plan *plan, const char *path, const char *canonical,
                           struct error *err)
{
    if (!text_is_utf8(slice_of_string(path)) || has_control_character(path))
        return error_set(err, -EINVAL, CONFIG_NAME " cannot spell its name");
    if (plan->toolchains.count >= CONFIG_TOOLCHAINS_MAX)
        return error_set(err, -E2BIG, "there are %d toolchains already", CONFIG_TOOLCHAINS_MAX);
    const char *writable[] = { plan->project->top, plan->protection.outer_directory };
    for (size_t i = 0; i < ARRAY_LEN(writable); i++)
        if (writable[i] && path_is_within(writable[i], canonical))
            return error_set(err, -EPERM, "it holds %s, which the agent can write", writable[i]);
    const struct config config = { .home = plan->project->home,
                                   .home_as_given = getenv("HOME"),
                                   .box_dir = plan->box_dir,
                                   .file.path = plan->config_file };
    return toolchain_check(&config, canonical, err);
}

void plan_add_toolchain(struct plan *plan, const char *path, const char *origin)
{
    AUTO_FREE char *canonical = realpath(path, NULL);
    /* Programs in the project run without an entry. */
    if (!canonical || is_in_system(path, canonical) || plan_can_be_steered(plan, path))
        return;
    for (size_t i = 0; i < plan->toolchains.count; i++)
        if (covers(plan->toolchains.items[i], path))
            return;
    struct error reason;
    if (check_toolchain(plan, path, canonical, &reason) < 0) {
        AUTO_FREE char *warning =
            string_format("%s, from %s, is left out: %s", path, origin, reason.text);
        strings_add_once(&plan->warnings, warning);
        return;
    }
    AUTO_STRINGS struct strings old = plan->toolchains;
    plan->toolchains = (struct strings){ 0 };
    for (size_t i = 0; i < old.count; i++)
        if (!covers(path, old.items[i]))
            strings_add(&plan->toolchains, old.items[i]);
    strings_add(&plan->toolchains, path);
}

static void add_folders(struct plan *plan, const struct preset *preset,
                        const struct strings *values)
{
    FOR_EACH_CHILD(folder, table_get(&preset->root, "folders")) {
        const char *pattern = folder->string;
        const char *base = strings_lookup(values, "root") ?: plan->project->home;
        bool is_in_home = text_starts_with(pattern, "~/");
        AUTO_STRINGS struct strings paths = { 0 };
        find_matches(is_in_home          ? plan->project->home
                     : pattern[0] == '/' ? ""
                                         : base,
                     is_in_home ? &pattern[2] : pattern, &paths);
        for (size_t j = 0; j < paths.count; j++) {
            AUTO_FREE char *path = lasting_directory(paths.items[j]);
            plan_add_toolchain(plan, path, preset->file);
        }
    }
}

/* A preset that is found to apply. */
struct installed_preset {
    struct preset preset;
    char *program; /* or NULL */
    bool applies;
};

static bool apply_preset(struct plan *plan, struct installed_preset *installed)
{
    const struct preset *preset = &installed->preset;
    const char *name = table_string(&preset->root, "program", NULL);
    installed->program = name ? find_program(name, plan->project->top) : NULL;
    AUTO_STRINGS struct strings values = { 0 };
    if ((name && !installed->program) ||
        !additions_find_values(plan, preset, installed->program, &values))
        return false;
    add_folders(plan, preset, &values);
    additions_apply(plan, &preset->root, &values);
    return true;
}

int plan_toolchains(struct plan *plan, bool is_offline, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    int r = preset_list(plan->project, PRESET_TOOLCHAIN, &names, err);
    AUTO_FREE struct installed_preset *all = memory_zeroed(names.count + 1, sizeof(*all));
    for (size_t i = 0; r == 0 && i < names.count; i++) {
        r = preset_load(plan->project, PRESET_TOOLCHAIN, names.items[i], &all[i].preset, err);
        all[i].applies = r == 0 && apply_preset(plan, &all[i]);
    }
    /* The agent's commands may run what it brings, as Codex's do its `rg`. */
    for (size_t i = 0; i < plan->read.count; i++)
        plan_add_toolchain(plan, plan->read.items[i], plan->agent.file);
    plan_search_path(plan);
    for (size_t i = 0; i < names.count; i++) {
        if (r == 0 && all[i].applies && !is_offline)
            plan_registries(plan, &all[i].preset, all[i].program);
        preset_done(&all[i].preset);
        free(all[i].program);
    }
    return r;
}
