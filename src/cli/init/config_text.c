/* Writes box.toml. What was found on the host goes only into strings, never into a comment. */
#include "cli/init/plan.h"
#include "config/paths.h"
#include "config/reader.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum {
    LINE_WIDTH = 100,
    ARRAY_LINES_MAX = 10, /* about: a longer array gets wider lines */
};

static void write_string(struct buffer *out, const char *key, const char *value)
{
    buffer_printf(out, "%s = ", key);
    text_append_toml_string(out, value);
    buffer_append_byte(out, '\n');
}

static void write_array(struct buffer *out, const char *key, const struct strings *items)
{
    if (items->count == 0)
        return;
    AUTO_FREE char *all = strings_join(items, "\", \"");
    size_t width = strlen(all) / ARRAY_LINES_MAX, line_start = out->len;
    buffer_printf(out, "%s = [", key);
    for (size_t i = 0; i < items->count; i++) {
        size_t column = out->len - line_start;
        bool wraps = column > width && column + strlen(items->items[i]) + 5 > LINE_WIDTH;
        if (i > 0 && wraps)
            line_start = out->len + 2;
        buffer_append_string(out, i == 0 ? "" : wraps ? ",\n  " : ", ");
        text_append_toml_string(out, items->items[i]);
    }
    buffer_append_string(out, "]\n");
}

static void write_paths(struct buffer *out, const struct plan *plan, const char *key,
                        const struct strings *paths, bool is_list)
{
    AUTO_STRINGS struct strings spellings = { 0 };
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *spelling = path_abbreviate(paths->items[i], plan->project->home);
        strings_add_owned(&spellings, is_list ? path_escape(spelling) : take_ptr(&spelling));
    }
    write_array(out, key, &spellings);
}

static void write_agent(struct buffer *out, const struct plan *plan)
{
    buffer_printf(out, "\n# %s\n[agent]\n", table_string(&plan->agent.root, "summary", ""));
    write_array(out, "command", &plan->command);
    write_string(out, "workspace", plan->project->top);
    buffer_append_string(out, "inherit_env = [\"LANG\", \"LANGUAGE\", \"LC_*\", \"TZ\", \"TERM\", "
                              "\"COLORTERM\", \"NO_COLOR\"]\n");
    AUTO_STRINGS struct strings paths = { 0 };
    strings_add(&paths, plan->project->top);
    if (plan->protection.outer_directory)
        strings_add(&paths, plan->protection.outer_directory);
    strings_add(&paths, plan->agent_home);
    write_paths(out, plan, "filesystem.write", &paths, true);
    strings_extend(&paths, &plan->read, 0);
    write_paths(out, plan, "filesystem.read", &paths, true);
    write_paths(out, plan, "filesystem.exec", &plan->exec, true);

    buffer_append_string(out, "\n# The agent and its commands get these and no other variables of "
                              "yours. Caches go in this HOME.\n[agent.env]\n");
    AUTO_FREE char *search_path = strings_join(&plan->search_path, ":");
    write_string(out, "HOME", plan->agent_home);
    write_string(out, "PATH", search_path);
    for (size_t i = 0; i < plan->env.count; i++) {
        const char *entry = plan->env.items[i];
        AUTO_FREE char *name = string_copy_n(entry, strcspn(entry, "="));
        write_string(out, name, &entry[strlen(name) + 1]);
    }
}

static void write_route(struct buffer *out, const char *name, const struct endpoint *endpoint)
{
    bool is_ipv6 = strchr(endpoint->host, ':');
    AUTO_FREE char *destination = string_format("%s%s%s:%u%s", is_ipv6 ? "[" : "", endpoint->host,
                                                is_ipv6 ? "]" : "", endpoint->port, endpoint->path);
    buffer_printf(out, "[egress.%s]\ndestinations = [", name);
    text_append_toml_string(out, destination);
    buffer_append_string(out, "]\n");
}

static void write_key(struct buffer *out, const char *table, const struct model_key *key)
{
    if (key->variable)
        buffer_printf(out, "%s = { ref = \"env://%s\", header = \"%s\", inject = \"always\" }\n",
                      table, key->variable, key->header);
}

static void write_models(struct buffer *out, const struct plan *plan)
{
    for (size_t i = 0, written = 0; i < plan->model_count; i++) {
        const struct model *model = &plan->models[i];
        if (!model->gets_key)
            continue;
        AUTO_FREE char *name =
            written++ == 0 ? string_copy("model") : string_format("model_%zu", written);
        if (written == 1)
            buffer_append_string(out, "\n# The gateway adds your key to requests for this URL. "
                                      "Nothing in the box ever holds it.\n");
        write_route(out, name, &model->endpoint);
        write_key(out, "secret", &model->key);
        write_key(out, "second_secret", &model->second_key);
        if (model->aws_profile) {
            AUTO_FREE char *reference = string_format("aws://%s", model->aws_profile);
            write_string(out, "secret.ref", reference);
        }
    }
}

void plan_write_config(const struct plan *plan, struct buffer *out)
{
    buffer_append_string(
        out,
        "# What runs in this box. It is yours to edit; `box init --renew` writes it afresh.\n");
    write_string(out, "name", plan->name);
    write_string(out, "box_dir", plan->box_dir);
    buffer_append_string(out, "policy = \"" POLICY_NAME "\"\n"
                              "# The policy also decides the files that the agent opens itself.\n"
                              "experimental-features.native-filesystem-policy = true\n"
                              "journal.enabled = true # for `box diff` and `box undo`\n");
    write_agent(out, plan);
    buffer_append_string(out, "\n# Programs run as the policy permits. They can read /usr and the "
                              "toolchains, and change neither.\n[shell]\nprograms = \"any\"\n");
    write_paths(out, plan, "toolchains", &plan->toolchains, false);
    write_models(out, plan);
}
