#include "cli/init/additions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "cli/init/settings.h"
#include "cli/init/template.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#ifdef __aarch64__
#define PLATFORM "linux-arm64"
#else
#define PLATFORM "linux-x64"
#endif

enum {
    COPY_BYTES_MAX = 4 * MIB,
};

static bool is_root(const struct plan *plan, const char *path, const char *sign)
{
    AUTO_FREE char *canonical = path[0] == '/' ? realpath(path, NULL) : NULL;
    return canonical && !path_is_within(plan->project->home, canonical) &&
           !plan_can_be_steered(plan, path) && path_exists_in(canonical, sign);
}

bool additions_find_values(const struct plan *plan, const struct preset *preset,
                           const char *program, struct strings *values)
{
    strings_assign(values, "home", plan->project->home);
    strings_assign(values, "project", plan->project->top);
    strings_assign(values, "box_home", plan->agent_home);
    strings_assign(values, "platform", PLATFORM);
    AUTO_FREE char *canonical = program ? realpath(program, NULL) : NULL;
    if (canonical) {
        AUTO_FREE char *folder = path_parent(canonical);
        AUTO_FREE char *prefix = path_parent(folder);
        strings_assign(values, "program", program);
        strings_assign(values, "folder", folder);
        strings_assign(values, "prefix", prefix);
    }
    const struct toml_node *templates = table_get(&preset->root, "roots");
    AUTO_STRINGS struct strings roots = { 0 };
    template_expand_all(templates, values, &roots);
    for (size_t i = 0; i < roots.count; i++) {
        if (is_root(plan, roots.items[i], table_string(&preset->root, "sign", "."))) {
            AUTO_FREE char *root = lasting_directory(roots.items[i]);
            strings_assign(values, "root", root);
            return true;
        }
    }
    return !templates;
}

/* A secret, a proxy, or a path such as a cache's, which the box would not have. */
static bool belongs_outside(const char *name, const char *value)
{
    return settings_mention_secret(name) || strcasestr(name, "proxy") || strchr("/~", value[0]);
}

static void carry_variables(struct plan *plan, const struct toml_node *patterns)
{
    for (char **entry = environ; patterns && *entry; entry++) {
        AUTO_FREE char *name = string_copy_n(*entry, strcspn(*entry, "="));
        const char *value = operator_variable(name);
        if (!value || !variable_name_is_valid(name) || variable_is_reserved(name))
            continue;
        FOR_EACH_CHILD(node, patterns) {
            /* A variable that is named in full is meant, whatever it is. */
            const char *pattern = node->string;
            if (!text_equal(pattern, name) &&
                (fnmatch(pattern, name, 0) != 0 || belongs_outside(name, value)))
                continue;
            AUTO_FREE char *clean = settings_remove_logins(value);
            strings_assign(&plan->env, name, clean);
        }
    }
}

/* Reads the first of the operator's files that is there, and returns its heap path or NULL. */
static char *read_first(struct plan *plan, const struct toml_node *templates,
                        const struct strings *values, struct buffer *content)
{
    AUTO_STRINGS struct strings paths = { 0 };
    template_expand_all(templates, values, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (path[0] != '/' || file_type(path) != S_IFREG)
            continue;
        if (plan_can_be_steered(plan, path)) {
            plan_warn(plan, "%s is left out, because the agent can change it", path);
            return NULL;
        }
        int r = file_read(AT_FDCWD, path, content);
        if (r == 0 && strlen(buffer_string(content)) == content->len)
            return string_copy(path);
        plan_warn(plan, "%s is left out: %s", path, r < 0 ? strerror(-r) : "it is not UTF-8 text");
        return NULL;
    }
    return NULL;
}

static void copy_settings(struct plan *plan, const struct toml_node *entry,
                          const struct toml_node *dropped, const struct strings *values)
{
    AUTO_BUFFER struct buffer content = buffer_with_limit(COPY_BYTES_MAX);
    AUTO_FREE char *source = read_first(plan, entry, values, &content);
    if (!source)
        return;
    AUTO_STRINGS struct strings patterns = { 0 };
    FOR_EACH_CHILD(node, dropped)
        strings_add(&patterns, node->string);
    bool had_secret = false;
    AUTO_FREE char *clean =
        settings_filter(entry->key, buffer_slice(&content), &patterns, &had_secret);
    strings_assign(&plan->copies, entry->key, clean);
    if (had_secret)
        plan_warn(plan,
                  "the box gets %s without its credentials; a registry that needs one takes an "
                  "[egress] table in " CONFIG_NAME,
                  source);
}

static void expand_entries(const struct toml_node *table, const struct strings *values,
                           struct strings *entries)
{
    FOR_EACH_CHILD(node, table) {
        AUTO_FREE char *text = template_expand_first(node, values);
        if (text)
            strings_assign(entries, node->key, text);
    }
}

void additions_apply(struct plan *plan, const struct toml_node *table, const struct strings *values)
{
    carry_variables(plan, table_get(table, "carry"));
    expand_entries(table_get(table, "env"), values, &plan->env);
    expand_entries(table_get(table, "files"), values, &plan->files);
    FOR_EACH_CHILD(copy, table_get(table, "copies")) {
        AUTO_BUFFER struct buffer content = buffer_with_limit(COPY_BYTES_MAX);
        AUTO_FREE char *source = read_first(plan, copy, values, &content);
        if (source)
            strings_assign(&plan->copies, copy->key, buffer_string(&content));
    }
    FOR_EACH_CHILD(file, table_get(table, "settings"))
        copy_settings(plan, file, table_get(table, "dropped_settings"), values);
}
