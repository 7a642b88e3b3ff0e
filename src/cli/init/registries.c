/* Asks a package manager where its registries are. It runs outside any box, so nothing that the
 * agent can write may reach it: not through its directory, its PATH or any other variable. */
#include <unistd.h>

#include "cli/init/additions.h"
#include "cli/init/plan.h"
#include "cli/init/settings.h"
#include "cli/init/template.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/text.h"
#include "lib/sys/spawn.h"

enum {
    ANSWER_BYTES_MAX = MIB,
    ANSWER_WAIT_MS = 30000,
    REGISTRIES_MAX = 64,
};

static bool names_writable_path(const struct plan *plan, const char *value)
{
    AUTO_STRINGS struct strings parts = { 0 };
    strings_split(&parts, value, ':');
    for (size_t i = 0; i < parts.count; i++)
        if (parts.items[i][0] == '/' && parts.items[i][1] != '/' &&
            plan_can_be_steered(plan, parts.items[i]))
            return true;
    return strstr(value, plan->project->top) != NULL;
}

static void make_environment(const struct plan *plan, struct strings *environment)
{
    for (char **entry = environ; *entry; entry++) {
        const char *value = strchr(*entry, '=');
        if (value && !variable_is_hook(*entry) && !names_writable_path(plan, &value[1]))
            strings_add(environment, *entry);
    }
    AUTO_FREE char *search_path = strings_join(&plan->trusted_search_path, ":");
    strings_assign(environment, "PATH", *search_path ? search_path : "/usr/bin:/bin");
    strings_assign(environment, "HOME", plan->project->home);
    strings_assign(environment, "PWD", "/");
}

/* A user who keeps dotfiles in the project has links to them in the home. */
static char *find_writable_settings(const struct plan *plan, const struct preset *preset,
                                    const char *program)
{
    AUTO_STRINGS struct strings values = { 0 }, paths = { 0 };
    additions_find_values(plan, preset, program, &values);
    template_expand_all(table_get(&preset->root, "settings"), &values, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (paths.items[i][0] == '/' && plan_can_be_steered(plan, paths.items[i]))
            return string_copy(paths.items[i]);
    return NULL;
}

/* Returns whether `word` was a URL. */
static bool add_registry(struct plan *plan, const char *word)
{
    const char *start = strstr(word, "https://") ?: strstr(word, "http://");
    if (!start)
        return false;
    const char *host = &strstr(start, "://")[3];
    AUTO_FREE char *url = string_copy_n(start, (size_t)(host - start) + strcspn(host, "/"));
    struct endpoint found;
    struct error ignored;
    if (plan->registry_count >= REGISTRIES_MAX || endpoint_parse(&found, "", url, &ignored) < 0)
        return false;
    for (size_t i = 0; i < plan->registry_count; i++) {
        if (text_equal(plan->registries[i].host, found.host) &&
            plan->registries[i].port == found.port) {
            endpoint_done(&found);
            return true;
        }
    }
    *ARRAY_APPEND(plan->registries, plan->registry_count) = found;
    if (found.is_local)
        plan_warn(plan,
                  "the registry %s is on your loopback, and in the box that name means the box's "
                  "own; run an install there with NO_PROXY= no_proxy=",
                  found.url);
    return true;
}

void plan_registries(struct plan *plan, const struct preset *preset, const char *program)
{
    const char *script = table_string(&preset->root, "registries", NULL);
    if (!script)
        return;
    AUTO_FREE char *writable = find_writable_settings(plan, preset, program);
    if (writable) {
        plan_warn(plan, "%s's registry stays closed, because the agent can change %s", preset->name,
                  writable);
        return;
    }
    AUTO_STRINGS struct strings environment = { 0 };
    make_environment(plan, &environment);
    const char *argv[] = { "/bin/sh", "-c", script, preset->name, program, NULL };
    AUTO_BUFFER struct buffer answer = buffer_with_limit(ANSWER_BYTES_MAX);
    int status = spawn_capture(&(struct spawn){ .argv = (char *const *)argv,
                                                .environment = environment.items,
                                                .directory = "/",
                                                .has_own_session = true },
                               SPAWN_ERRORS_DROPPED, ANSWER_WAIT_MS, &answer);
    AUTO_FREE char *clean = settings_remove_logins(status < 0 ? "" : buffer_string(&answer));
    bool has_answered = false;
    for (char *rest = clean, *word; (word = strsep(&rest, " \t\r\n,|\"'<>()"));)
        has_answered |= add_registry(plan, word);
    if (status < 0 || (!has_answered && status != 0))
        plan_warn(plan, "%s did not say where its registry is, so that stays closed (%s)",
                  preset->name, preset->file);
}
