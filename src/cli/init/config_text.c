/* Writes box.toml. What was found on the host goes only into strings, never into a comment. */
#include "cli/init/agents.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static void write_string(struct buffer *out, const char *key, const char *value)
{
    buffer_printf(out, "%s = ", key);
    text_append_toml_string(out, value);
    buffer_append_byte(out, '\n');
}

/* With `home`, the items are paths to abbreviate. An option's value shares its line. */
static void write_array(struct buffer *out, const char *key, const struct strings *items,
                        const char *home)
{
    if (items->count == 0)
        return;
    buffer_printf(out, "%s = [", key);
    for (size_t i = 0; i < items->count; i++) {
        bool is_value = i > 0 && items->items[i - 1][0] == '-' && items->items[i][0] != '-';
        AUTO_FREE char *short_form = home ? path_abbreviate(items->items[i], home) : NULL;
        buffer_append_string(out, items->count == 1 ? "" : is_value ? " " : "\n  ");
        text_append_toml_string(out, home ? short_form : items->items[i]);
        buffer_append_string(out, items->count == 1 ? "" : ",");
    }
    buffer_append_string(out, items->count == 1 ? "]\n" : "\n]\n");
}

static void write_env(struct buffer *out, const struct plan *plan, const struct strings *env)
{
    AUTO_FREE char *found = strings_join(&plan->search_path, ":");
    AUTO_FREE char *search_path = string_format("%s%s/usr/bin:/bin", found, *found ? ":" : "");
    write_string(out, "PATH", search_path);
    for (size_t i = 0; i < env->count; i++) {
        AUTO_FREE char *name = string_copy_n(env->items[i], strcspn(env->items[i], "="));
        write_string(out, name, strings_lookup(env, name));
    }
}

static void write_lists(struct buffer *out, const struct plan *plan, const char *own_home,
                        const struct strings *only_read)
{
    AUTO_STRINGS struct strings paths = { 0 };
    strings_add(&paths, plan->project);
    if (plan->protection.outer_directory)
        strings_add(&paths, plan->protection.outer_directory);
    strings_add(&paths, own_home);
    write_array(out, "write", &paths, plan->home);
    strings_extend(&paths, only_read, 0);
    write_array(out, "read", &paths, plan->home);
}

static void write_agent(struct buffer *out, const struct plan *plan)
{
    const struct agent_plan *agent = &plan->agent;
    buffer_printf(out, "\n[agent]\n# %s\n", plan->kind->summary);
    write_array(out, "command", &agent->command, NULL);
    write_string(out, "workspace", plan->project);
    buffer_append_string(out, "\n# Nothing comes from your shell. The agent keeps its settings and "
                              "sessions in a HOME of its own.\n[agent.env]\n");
    write_env(out, plan, &agent->env);
    buffer_append_string(out, "\n# All that the agent's own process can reach. The policy narrows "
                              "it file by file.\n[agent.filesystem]\n");
    write_lists(out, plan, plan->agent_home, &agent->read);
    write_array(out, "exec", &agent->exec, plan->home);
    if (agent->shell_programs.count > 0)
        buffer_append_string(out, "\n# Programs that run in the shell, beside the usual ones."
                                  "\n[shell]\n");
    write_array(out, "programs", &agent->shell_programs, NULL);
}

static void write_model(struct buffer *out, const struct model *model)
{
    AUTO_FREE char *destination =
        strchr(model->host, ':') ? string_format("[%s]:%u%s", model->host, model->port, model->path)
                                 : string_format("%s:%u%s", model->host, model->port, model->path);
    buffer_append_string(out, "\n# The gateway adds your key to requests for this URL. Nothing in "
                              "the box ever holds it.\n[egress.model]\ndestinations = [");
    text_append_toml_string(out, destination);
    buffer_printf(out, "]\nsecret.ref = \"env://%s\"\n", model->key_variable);
    write_string(out, "secret.header", model->key_header);
    write_string(out, "secret.inject", "always");
}

static void write_tools(struct buffer *out, const struct plan *plan)
{
    buffer_append_string(
        out, "\n# The shell has bash, coreutils, grep, sed, awk, find, curl and Python. "
             "Any other program\n# needs a [tool.<label>] table, and runs in a sandbox "
             "of its own.\n");
    for (size_t i = 0; i < plan->tools.programs.count; i++) {
        const char *program = plan->tools.programs.items[i], *label = path_last_name(program);
        buffer_printf(out, "\n[tool.%s]\ncommand = [", label);
        text_append_toml_string(out, program);
        buffer_printf(out, "]\n\n[tool.%s.env]\n", label);
        write_env(out, plan, &plan->tools.env);
        buffer_printf(out, "\n[tool.%s.filesystem]\n", label);
        write_lists(out, plan, plan->tool_home, &plan->tools.read);
    }
}

void plan_write_config(const struct plan *plan, struct buffer *out)
{
    buffer_append_string(out, "# What runs in this box, and what each process is given. Written by "
                              "`box init`; yours to edit.\n\n");
    write_string(out, "name", plan->name);
    buffer_append_string(out, "# The box's history and records. Remove it to start afresh.\n");
    write_string(out, "box_dir", plan->box_dir);
    buffer_append_string(out, "policy = \"policy.dw\"\n\n"
                              "# The policy decides the files that the agent and each tool open "
                              "themselves, as it does the\n# shell's. Without this, only the "
                              "lists below would limit them.\n"
                              "[experimental-features]\nnative-filesystem-policy = true\n");
    write_agent(out, plan);
    if (plan->model.uses_tls)
        write_model(out, &plan->model);
    write_tools(out, plan);
}
