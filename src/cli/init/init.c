#include "cli/init/init.h"

#include <ctype.h>
#include <stdio.h>

#include "cli/init/plan.h"
#include "cli/verb.h"
#include "config/paths.h"
#include "config/reader.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* The presets of `box init -- COMMAND`, and of a machine with no agent. */
#define ANY_COMMAND "command"
#define NO_AGENT "shell"

static int choose_installed_agent(struct plan *plan, const struct strings *names, char **ret,
                                  struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO(preset_done) struct preset preset = { 0 };
        int r = preset_load(plan->project, PRESET_AGENT, names->items[i], &preset, err);
        if (r < 0)
            return r;
        const char *name = table_string(&preset.root, "program", NULL);
        AUTO_FREE char *program = name && name[0] != '/' ? find_program(name, NULL) : NULL;
        if (program) {
            *ret = string_copy(preset.name);
            return 0;
        }
    }
    plan_warn(plan, "no agent that Box knows is on PATH, so this box runs a shell");
    *ret = string_copy(NO_AGENT);
    return 0;
}

static char *name_after(const char *program)
{
    char *name = string_copy_n(path_last_name(program), BOX_NAME_BYTES_MAX);
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && (*c != '-' || c == name))
            *c = '_';
    return name;
}

/* Loads the preset, and gives the name by which `box run` will know the box. */
static int choose_agent(struct plan *plan, const struct init_request *request, char **ret_name,
                        struct error *err)
{
    if (request->command.count > 0) {
        *ret_name = name_after(request->command.items[0]);
        return preset_load(plan->project, PRESET_AGENT, ANY_COMMAND, &plan->agent, err);
    }
    AUTO_STRINGS struct strings names = { 0 };
    int r = preset_list(plan->project, PRESET_AGENT, &names, err);
    const char *wanted = request->choice.agent;
    if (r == 0 && wanted && !strings_contain(&names, wanted)) {
        AUTO_FREE char *known = strings_join(&names, ", ");
        return error_set(err, -EINVAL_USAGE,
                         "unknown agent %s; the presets are %s, and `box init -- COMMAND` makes a "
                         "box for any other",
                         wanted, known);
    }
    if (wanted)
        *ret_name = string_copy(wanted);
    else if (r == 0)
        r = choose_installed_agent(plan, &names, ret_name, err);
    return r < 0 ? r : preset_load(plan->project, PRESET_AGENT, *ret_name, &plan->agent, err);
}

static void place_box(struct plan *plan, const struct init_request *request, const char *label)
{
    const struct project *project = plan->project;
    plan->name = project_box_name(project, label);
    if (request->directory) {
        AUTO_FREE char *expanded = path_expand(request->directory, project->home);
        AUTO_FREE char *joined = path_join(project->directory, request->directory);
        plan->directory = path_resolve_existing(expanded ?: joined);
    } else {
        plan->directory = project_box_folder(project, label);
    }
    plan->config_file = path_join(plan->directory, CONFIG_NAME);
    plan->agent_home = path_join(plan->directory, "agent-home");

    /* A renewed box keeps its history. */
    AUTO_CONFIG struct config *old = NULL;
    struct error ignored;
    bool has_old =
        request->renews && config_load_for_authoring(plan->config_file, &old, &ignored) == 0;
    plan->box_dir = has_old ? string_copy(old->box_dir) : path_join(plan->directory, "state");
}

static int check_place(const struct plan *plan, bool renews, struct error *err)
{
    const char *top = plan->project->top;
    if (!can_be_project(plan->project, top))
        return error_set(err, -EINVAL, "%s is not a project; make a box in one", top);
    if (path_is_within(plan->directory, top))
        return error_set(err, -EINVAL,
                         "%s is inside the project, which the agent can write; choose another "
                         "with `box init --dir`",
                         plan->directory);
    static const char *const names[] = { CONFIG_NAME, POLICY_NAME };
    for (size_t i = 0; !renews && i < ARRAY_LEN(names); i++)
        if (path_exists_in(plan->directory, names[i]))
            return error_set(err, -EEXIST,
                             "%s/%s exists already, and is left as it is; `box init --renew` "
                             "writes it afresh, and --name makes a second box",
                             plan->directory, names[i]);
    const char *paths[] = { top, plan->directory };
    for (size_t i = 0; i < ARRAY_LEN(paths); i++)
        if (!text_is_utf8(slice_of_string(paths[i])))
            return error_set(err, -EINVAL, "%s is not UTF-8, so box.toml cannot name it", paths[i]);
    return 0;
}

static int survey_project(struct plan *plan, struct error *err)
{
    struct protection *protection = &plan->protection;
    *protection = (struct protection){ .project = plan->project->top, .home = plan->project->home };
    int r = protection_survey(protection, err);
    strings_extend(&plan->warnings, &protection->warnings, 0);
    strings_extend(&plan->env, &protection->env, 0);
    return r;
}

static int make_plan(struct plan *plan, const struct init_request *request, const char *label,
                     struct error *err)
{
    place_box(plan, request, label);
    int r = check_place(plan, request->renews, err) ?: survey_project(plan, err);
    if (r == 0)
        r = plan_agent(plan, &request->command, err);
    const struct model *keyless = r == 0 ? plan_find_missing_key(plan) : NULL;
    /* Which variable the user goes on to set decides what the box must say. */
    if (keyless && request->is_for_run) {
        const char *hint = table_string(keyless->provider, "key_hint", NULL);
        return error_set(err, -ENOKEY,
                         "%s is not set; export it, and Box will keep it from the agent%s%s",
                         keyless->key.variable, hint ? ". " : "", hint ?: "");
    }
    return r < 0 ? r : plan_toolchains(plan, request->is_offline, err);
}

static void print_item(const char *label, const char *text)
{
    AUTO_FREE char *safe = text_escaped(slice_of_string(text));
    if (*text)
        printf("  %-12s%s\n", label, safe);
}

static void print_missing_key(const struct model *model)
{
    printf("\n%s is not set. Box reads it when it starts, and keeps it from the agent:\n\n"
           "  export %s=...\n",
           model->key.variable, model->key.variable);
    const char *hint = table_string(model->provider, "key_hint", NULL);
    if (hint)
        printf("\n%s\nWith another variable, run `box init --renew` afterwards.\n", hint);
}

static void print_command(const struct plan *plan, const struct init_request *request,
                          const char *agent)
{
    AUTO_BUFFER struct buffer words = buffer_with_limit(MIB);
    AUTO(found_box_done) struct found_box box = { 0 };
    project_find_box(plan->project,
                     &(struct box_choice){ .agent = agent, .name = request->choice.name }, &box);
    AUTO_FREE char *found = box.config_file ? path_resolve_existing(box.config_file) : NULL;
    if (found && text_equal(found, plan->config_file)) {
        buffer_append_string(&words, box.words);
    } else {
        buffer_append_string(&words, "--config ");
        text_append_shell_word(&words, plan->config_file);
    }
    printf("\nStart it with:\n\n  box run %s\n", buffer_string(&words));
}

static void print_result(const struct plan *plan, const struct init_request *request,
                         const char *agent)
{
    AUTO_STRINGS struct strings models = { 0 }, registries = { 0 };
    for (size_t i = 0; i < plan->model_count; i++)
        strings_add_once(&models, plan->models[i].endpoint.host);
    for (size_t i = 0; i < plan->registry_count; i++)
        strings_add_once(&registries, plan->registries[i].host);
    AUTO_FREE char *model_hosts = strings_join(&models, ", ");
    AUTO_FREE char *registry_hosts = strings_join(&registries, ", ");

    log_each(LOG_AS_WARNING, &plan->warnings);
    if (request->is_for_run) {
        log_notice("wrote this project's box to %s%s%s%s%s", plan->directory,
                   *model_hosts ? "; its model is at " : "", model_hosts,
                   *registry_hosts ? "; it may download from " : "", registry_hosts);
        return;
    }
    printf("Wrote " CONFIG_NAME " and " POLICY_NAME " for %s.%s\n\n", agent,
           request->renews ? " Each file that changed is kept, with .old added to its name." : "");
    print_item("in", plan->directory);
    print_item("project", plan->project->top);
    print_item("repository", plan->protection.outer_directory ?: "");
    print_item("model", model_hosts);
    print_item("downloads", *registry_hosts ? registry_hosts : "closed");
    const struct model *keyless = plan_find_missing_key(plan);
    if (keyless)
        print_missing_key(keyless);
    print_command(plan, request, agent);
}

int init_box(const struct project *project, const struct init_request *request, struct error *err)
{
    AUTO(plan_done) struct plan plan = { .project = project };
    AUTO_FREE char *agent = NULL;
    int r = choose_agent(&plan, request, &agent, err);
    if (r < 0)
        return r;
    AUTO_FREE char *label =
        box_choice_label(&(struct box_choice){ .agent = agent, .name = request->choice.name });
    r = make_plan(&plan, request, label, err) ?: plan_install(&plan, request->renews, err);
    if (r == 0)
        print_result(&plan, request, agent);
    return r;
}
