#include "cli/init/init.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/init/agents.h"
#include "config/paths.h"
#include "config/protected.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "supervisor/commands/shell.h"
#include "supervisor/run/sources.h"
#include "supervisor/state/box_dir.h"

#define CONFIG_NAME "box.toml"
#define POLICY_NAME "policy.dw"

enum {
    NAME_BYTES_MAX = 32,
};

bool init_knows_agent(const char *name)
{
    return agent_kind_named(name) != NULL;
}

static char *name_box(const struct plan *plan)
{
    int room = NAME_BYTES_MAX - 1 - (int)strlen(plan->kind->name);
    char *name = string_format("%.*s-%s", room, path_last_name(plan->project), plan->kind->name);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-", *c))
            *c = '_';
    return name;
}

/* The XDG specification has a relative value ignored. */
static char *path_in_base(const struct plan *plan, const char *variable, const char *fallback,
                          const char *name)
{
    const char *base = operator_variable(variable);
    AUTO_FREE char *path = base && base[0] == '/'
                               ? string_format("%s/box/%s", base, name)
                               : string_format("%s/%s/box/%s", plan->home, fallback, name);
    return path_resolve_existing(path);
}

static void place_box(struct plan *plan, const char *chosen)
{
    plan->name = name_box(plan);
    if (chosen) {
        AUTO_FREE char *expanded = path_expand(chosen, plan->home);
        AUTO_FREE char *joined = path_join(plan->project, chosen);
        plan->directory = path_resolve_existing(expanded ? expanded : joined);
    } else {
        plan->directory = path_in_base(plan, "XDG_CONFIG_HOME", ".config", plan->name);
    }
    plan->agent_home = path_join(plan->directory, "agent-home");
    plan->tool_home = path_join(plan->directory, "tool-home");
    plan->box_dir = path_join(plan->directory, "state");
    if (strlen(plan->box_dir) > BOX_DIR_BYTES_MAX) {
        char id[9];
        random_hex(id, sizeof(id));
        free(plan->box_dir);
        plan->box_dir = path_in_base(plan, "XDG_STATE_HOME", ".local/state", id);
    }
}

static int check_spelling(const struct plan *plan, const char *path, struct error *err)
{
    AUTO_FREE char *spelling = path_abbreviate(path, plan->home);
    if (!text_is_utf8(slice_of_string(path)))
        return error_set(err, -EINVAL, "%s is not UTF-8, so box.toml cannot name it", path);
    if (strpbrk(spelling, "*?[]{}"))
        return error_set(err, -EINVAL,
                         "%s holds one of * ? [ ] { }, which no path in box.toml's lists can; "
                         "rename the directory",
                         path);
    return 0;
}

static int check_place(const struct plan *plan, struct error *err)
{
    if (path_is_within(plan->home, plan->project) ||
        protected_system_reason(plan->project, LIST_WRITE))
        return error_set(err, -EINVAL, "%s is not a project; run `box init` in one", plan->project);
    if (path_is_within(plan->directory, plan->project))
        return error_set(err, -EINVAL,
                         "%s is inside the project, which the agent can write; choose another "
                         "with --dir",
                         plan->directory);
    static const char *const names[] = { CONFIG_NAME, POLICY_NAME };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (has_entry(plan->directory, names[i]))
            return error_set(err, -EEXIST,
                             "%s/%s exists already, and is left as it is; choose another "
                             "directory with --dir",
                             plan->directory, names[i]);
    int r = check_spelling(plan, plan->project, err);
    return r < 0 ? r : check_spelling(plan, plan->directory, err);
}

static int make_plan(struct plan *plan, const char *directory, struct error *err)
{
    const char *home = operator_variable("HOME");
    if (!home || home[0] != '/')
        return error_set(err, -EINVAL, "HOME is not set to an absolute path");
    plan->home = path_resolve_existing(home);
    plan->project = realpath(".", NULL);
    if (!plan->project)
        return error_system(err, -errno, "cannot find the working directory");
    place_box(plan, directory);
    int r = check_place(plan, err);
    if (r == 0)
        r = plan_model(plan, err);
    if (r == 0)
        r = plan_agent(plan, err);
    plan->protection = (struct protection){ .project = plan->project,
                                            .home = plan->home,
                                            .box_home = plan->tool_home };
    if (r == 0)
        r = protection_survey(&plan->protection, err);
    strings_extend(&plan->warnings, &plan->protection.warnings, 0);
    if (r == 0)
        plan_tools(plan);
    return r;
}

/* These two add what they create to `made`. */
static int make_directory(const char *path, struct strings *made, struct error *err)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? 0 : error_system(err, -ENOTDIR, "cannot use %s", path);
    AUTO_FREE char *parent = path_parent(path);
    int r = make_directory(parent, made, err);
    if (r < 0)
        return r;
    if (mkdir(path, 0700) < 0)
        return error_system(err, -errno, "cannot create %s", path);
    strings_add(made, path);
    return 0;
}

static int make_file(const char *directory, const char *name, struct slice content,
                     struct strings *made, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int fd =
        file_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600, RESOLVE_NO_SYMLINKS);
    if (fd >= 0)
        strings_add(made, path);
    int r = fd < 0 ? fd : file_write_all(fd, content);
    return r < 0 ? error_system(err, r, "cannot write %s", path) : 0;
}

/* What an earlier box left in a home stays. */
static int make_settings(const char *home, const char *name, const char *text, struct strings *made,
                         struct error *err)
{
    AUTO_FREE char *path = path_join(home, name);
    AUTO_FREE char *directory = path_parent(path);
    int r = make_directory(directory, made, err);
    if (r < 0 || has_entry(directory, path_last_name(path)))
        return r;
    return make_file(directory, path_last_name(path), slice_of_string(text), made, err);
}

static int make_files(const struct plan *plan, struct strings *made, struct error *err)
{
    AUTO_BUFFER struct buffer config = buffer_with_limit(CONFIG_BYTES_MAX);
    AUTO_BUFFER struct buffer policy = buffer_with_limit(CONFIG_POLICY_BYTES_MAX);
    plan_write_config(plan, &config);
    plan_write_policy(plan, &policy);
    if (config.overflowed || policy.overflowed)
        return error_set(err, -E2BIG, "the project needs a larger policy than Box loads");

    AUTO_FREE char *state_parent = path_parent(plan->box_dir);
    const char *directories[] = { plan->agent_home, plan->tool_home, state_parent };
    int r = 0;
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(directories); i++)
        r = make_directory(directories[i], made, err);
    if (r == 0 && plan->agent.settings)
        r = make_settings(plan->agent_home, plan->agent.settings_name, plan->agent.settings, made,
                          err);
    const struct strings *files = &plan->protection.files;
    for (size_t i = 0; r == 0 && i < files->count; i++) {
        AUTO_FREE char *name = string_copy_n(files->items[i], strcspn(files->items[i], "="));
        r = make_settings(plan->tool_home, name, strings_lookup(files, name), made, err);
    }
    if (r == 0)
        r = make_file(plan->directory, POLICY_NAME, buffer_slice(&policy), made, err);
    return r < 0 ? r : make_file(plan->directory, CONFIG_NAME, buffer_slice(&config), made, err);
}

/* The checks of `box run`, bar the key's, which may be exported later. */
static int check_result(const char *config_file, struct error *err)
{
    AUTO(sources_done) struct sources sources = { 0 };
    AUTO(processes_done) struct processes processes = { 0 };
    int r = sources_load(&sources, config_file, err);
    if (r == 0)
        r = box_dir_check(sources.config, &(bool){ false }, err);
    if (r == 0)
        r = processes_judge(sources.config, &processes, err);
    if (r == 0)
        r = shell_check(sources.config, &processes, err);
    return r < 0 ? error_wrap(err, r, "this project's box would not run") : 0;
}

static void print_item(const char *label, const char *text)
{
    AUTO_BUFFER struct buffer safe = buffer_with_limit(MIB);
    text_append_escaped(&safe, slice_of_string(text));
    printf("  %-12s%s\n", label, buffer_string(&safe));
}

static void print_result(const struct plan *plan, const char *config_file)
{
    for (size_t i = 0; i < plan->warnings.count; i++)
        log_warning("%s", plan->warnings.items[i]);
    printf("Wrote " CONFIG_NAME " and " POLICY_NAME " for %s.\n\n", plan->kind->name);
    print_item("in", plan->directory);
    print_item("project", plan->project);
    if (plan->protection.outer_directory)
        print_item("repository", plan->protection.outer_directory);
    AUTO_STRINGS struct strings names = { 0 };
    for (size_t i = 0; i < plan->tools.programs.count; i++)
        strings_add(&names, path_last_name(plan->tools.programs.items[i]));
    AUTO_FREE char *tools = strings_join(&names, ", ");
    print_item("tools", *tools ? tools : "none");
    print_item("network", plan->model.host ? plan->model.host : "closed");

    const char *key = plan->model.key_variable;
    if (plan->model.uses_tls && !operator_variable(key))
        printf("\n%s is not set. Box reads it when it starts, and keeps it from the agent:\n\n"
               "  export %s=...\n",
               key, key);
    AUTO_BUFFER struct buffer word = buffer_with_limit(MIB);
    text_append_shell_word(&word, config_file);
    printf("\nStart it with:\n\n  box run --config %s\n", buffer_string(&word));
}

int init_box(const char *agent, const char *directory, struct error *err)
{
    AUTO(plan_done)
    struct plan plan = { .kind = agent ? agent_kind_named(agent) : agent_kind_installed() };
    if (!agent && !plan.kind->url_variable)
        strings_add(&plan.warnings,
                    "neither claude nor codex is on PATH, so this box runs a shell");
    int r = make_plan(&plan, directory, err);
    if (r < 0)
        return r;
    AUTO_STRINGS struct strings made = { 0 };
    AUTO_FREE char *config_file = path_join(plan.directory, CONFIG_NAME);
    r = make_files(&plan, &made, err);
    if (r == 0)
        r = check_result(config_file, err);
    if (r == 0)
        print_result(&plan, config_file);
    for (size_t i = made.count; r < 0 && i > 0; i--)
        remove(made.items[i - 1]);
    return r;
}
