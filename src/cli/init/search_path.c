/* The toolchains that PATH and the project's virtual environments lead to. */
#include <limits.h>
#include <unistd.h>

#include "cli/init/plan.h"
#include "config/paths.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* What programs in a `bin` need beside it. Settings, and so tokens, are in `etc` or at the top. */
#define PREFIX_FOLDERS "{bin,lib,lib64,libexec,include,pyvenv.cfg}"

static void add_matches(struct plan *plan, const char *directory, const char *pattern,
                        const char *origin)
{
    AUTO_STRINGS struct strings paths = { 0 };
    find_matches(directory, pattern, &paths);
    for (size_t i = 0; i < paths.count; i++)
        plan_add_toolchain(plan, paths.items[i], origin);
}

static void add_python_prefix(struct plan *plan, const char *environment);

static void add_prefix(struct plan *plan, const char *bin, const char *origin)
{
    const char *home = plan->project->home;
    AUTO_FREE char *spelled_prefix = path_parent(bin);
    AUTO_FREE char *prefix = path_resolve_existing(spelled_prefix);
    if (!text_equal(path_last_name(bin), "bin") || path_is_within(home, prefix))
        return;
    add_matches(plan, spelled_prefix, PREFIX_FOLDERS, origin);
    /* The user's own `share` holds keyrings, and the logins of many programs. */
    AUTO_FREE char *data = xdg_path("XDG_DATA_HOME", home, ".local/share", "");
    if (!path_is_within(data, prefix) && !text_equal(path_last_name(spelled_prefix), ".local"))
        add_matches(plan, spelled_prefix, "share", origin);
    if (path_exists_in(prefix, "pyvenv.cfg"))
        add_python_prefix(plan, prefix);
}

/* The agent may have made this link, so it is followed only to an installation of Python. */
static void add_python_prefix(struct plan *plan, const char *environment)
{
    AUTO_FREE char *link = path_join(environment, "bin/python");
    AUTO_STRINGS struct strings way = { 0 }, signs = { 0 };
    AUTO_FREE char *python = path_resolve_noting_links(link, &way);
    if (!python || !path_is_program(python) || !text_starts_with(path_last_name(python), "python"))
        return;
    AUTO_FREE char *bin = path_parent(python);
    AUTO_FREE char *prefix = path_parent(bin);
    find_matches(prefix, "lib*/python3*/os.py", &signs);
    if (signs.count == 0 || path_exists_in(prefix, "pyvenv.cfg"))
        return;
    add_prefix(plan, bin, link);
    /* uv reaches a version through a link for its first two numbers. */
    for (size_t i = 0; i < way.count; i++) {
        AUTO_FREE char *target = path_resolve_existing(way.items[i]);
        AUTO_FREE char *spelled_bin = path_join(way.items[i], "bin");
        if (text_equal(target, prefix))
            add_prefix(plan, spelled_bin, link);
        else if (text_equal(target, python))
            plan_add_toolchain(plan, way.items[i], link);
    }
}

static bool is_shown(const struct plan *plan, const char *canonical)
{
    return path_is_within(canonical, "/usr") || path_find_tree(&plan->toolchains, canonical);
}

void plan_add_installation(struct plan *plan, const char *program, const char *origin)
{
    AUTO_FREE char *canonical = realpath(program, NULL);
    if (!canonical || !path_is_program(canonical) || plan_can_be_steered(plan, program))
        return;
    if (!is_shown(plan, canonical)) {
        AUTO_FREE char *directory = path_parent(canonical);
        const char *modules = strstr(canonical, "/node_modules/");
        AUTO_FREE char *packages =
            modules ? string_format("%.*s/node_modules", (int)(modules - canonical), canonical)
                    : NULL;
        if (packages)
            plan_add_toolchain(plan, packages, origin);
        else
            add_prefix(plan, directory, origin);
        plan_add_toolchain(plan, canonical, origin);
    }
    /* An entry shows the links on its way, such as one named `current`. */
    char text[PATH_MAX] = "";
    if (readlink(program, text, sizeof(text) - 1) > 0 && text[0] == '/' && !path_climbs(text) &&
        !path_is_within(text, "/etc")) {
        AUTO_FREE char *target = path_tidy(text);
        plan_add_toolchain(plan, target, origin);
    }
}

/* Returns whether no program in it is the project's. */
static bool follow_links(struct plan *plan, const char *directory)
{
    AUTO_FREE char *canonical = path_resolve_existing(directory);
    AUTO_STRINGS struct strings paths = { 0 };
    if (!text_equal(canonical, "/usr/bin") && !text_equal(canonical, "/usr/sbin"))
        find_matches(canonical, "*", &paths);
    bool is_trusted = true;
    for (size_t i = 0; i < paths.count; i++) {
        char byte;
        if (readlink(paths.items[i], &byte, 1) < 0)
            continue;
        is_trusted &= !plan_can_be_steered(plan, paths.items[i]);
        if (is_shown(plan, canonical))
            plan_add_installation(plan, paths.items[i], "PATH");
    }
    return is_trusted;
}

/* Under WSL, PATH has many of Windows's folders, whose programs cannot start in a box. */
static bool is_on_windows(const char *directory)
{
    return operator_variable("WSL_DISTRO_NAME") && text_starts_with(directory, "/mnt/") &&
           directory[5] && directory[6] == '/';
}

/* Python looks for what `pip install --user` installed in HOME, which is the box's own. */
static void point_at_user_packages(struct plan *plan)
{
    AUTO_STRINGS struct strings paths = { 0 };
    find_matches(plan->project->home, ".local/lib/python3*/site-packages", &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        AUTO_FREE char *name = string_format("%s/outside.pth", strstr(path, "/.local/lib/") + 1);
        AUTO_FREE char *line = string_format("%s\n", path);
        plan_add_toolchain(plan, path, "Python's user directory");
        strings_assign(&plan->copies, name, line);
    }
}

void plan_search_path(struct plan *plan)
{
    AUTO_STRINGS struct strings entries = { 0 }, environments = { 0 };
    strings_split(&entries, operator_variable("PATH") ?: "/usr/bin:/bin", ':');
    for (size_t i = 0; i < entries.count; i++) {
        /* A relative entry would name whatever the working directory holds. */
        if (entries.items[i][0] != '/' || is_on_windows(entries.items[i]) ||
            !text_is_utf8(slice_of_string(entries.items[i])))
            continue;
        AUTO_FREE char *directory = lasting_directory(entries.items[i]);
        if (strings_contain(&plan->search_path, directory))
            continue;
        strings_add(&plan->search_path, directory);
        if (plan_can_be_steered(plan, directory) || access(directory, F_OK) < 0)
            continue;
        plan_add_toolchain(plan, directory, "PATH");
        add_prefix(plan, directory, "PATH");
    }
    for (size_t i = 0; i < plan->search_path.count; i++) {
        const char *directory = plan->search_path.items[i];
        if (!plan_can_be_steered(plan, directory) && follow_links(plan, directory))
            strings_add(&plan->trusted_search_path, directory);
    }
    point_at_user_packages(plan);
    find_matches(plan->project->top, "{,*/,*/*/}{.venv,venv,.env,env}/pyvenv.cfg", &environments);
    for (size_t i = 0; i < environments.count; i++) {
        AUTO_FREE char *environment = path_parent(environments.items[i]);
        add_python_prefix(plan, environment);
    }
}
