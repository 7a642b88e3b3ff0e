/* The agent's command, and what its preset gives it. */
#include <fcntl.h>

#include "cli/init/additions.h"
#include "cli/init/template.h"
#include "config/paths.h"
#include "config/reader.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/script.h"

#define DEBIAN_NODE_PARTS "/usr/share/nodejs"

static bool is_binary(const char *path)
{
    char head[4] = "";
    AUTO_CLOSE int fd = file_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK, 0, 0);
    return fd >= 0 && read(fd, head, sizeof(head)) > 0 && memcmp(head, "\177ELF", 4) == 0;
}

/* A version manager's stand-in, which chooses the real program as it starts. */
static bool is_shim(const char *path, const char *canonical)
{
    return strstr(path, "/shims/") || strstr(path_last_name(canonical), "shim");
}

/* Looks where Node would, had the launcher asked it for the platform's package. */
static char *find_native_program(const struct plan *plan, const char *launcher)
{
    AUTO_STRINGS struct strings values = { 0 };
    additions_find_values(plan, &plan->agent, launcher, &values);
    AUTO_FREE char *pattern =
        template_expand_first(table_get(&plan->agent.root, "native"), &values);
    AUTO_FREE char *directory = pattern ? realpath(launcher, NULL) : NULL;
    while (directory && !text_equal(directory, "/")) {
        string_replace(&directory, path_parent(directory));
        AUTO_FREE char *modules = path_join(directory, "node_modules");
        AUTO_STRINGS struct strings paths = { 0 };
        find_matches(modules, pattern, &paths);
        if (paths.count > 0 && is_binary(paths.items[0]))
            return realpath(paths.items[0], NULL);
    }
    return NULL;
}

static int locate_program(const struct plan *plan, const char *name, char **ret, struct error *err)
{
    if (strchr(name, '/')) {
        AUTO_FREE char *joined = path_join(plan->project->directory, name);
        const char *path = name[0] == '/' ? name : joined;
        AUTO_FREE char *parent = path_parent(path);
        AUTO_FREE char *directory = lasting_directory(parent);
        *ret = path_is_program(path) ? path_join(directory, path_last_name(path)) : NULL;
        return *ret ? 0 : error_set(err, -ENOENT, "%s is not a program", name);
    }
    *ret = find_program(name, NULL);
    const char *install = table_string(&plan->agent.root, "install", NULL);
    if (!*ret && install)
        return error_set(err, -ENOENT, "%s is not on PATH; install it with `%s`", name, install);
    return *ret ? 0 : error_set(err, -ENOENT, "%s is not on PATH", name);
}

/* Adds what each template resolves to, unless that is missing or granted already. */
static void add_grants(struct plan *plan, const char *key, const struct strings *values,
                       struct strings *list)
{
    AUTO_STRINGS struct strings paths = { 0 };
    template_expand_all(table_get(&plan->agent.root, key), values, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        /* The box's home may not have been made yet. */
        AUTO_FREE char *canonical = text_equal(path, plan->agent_home) ? string_copy(path)
                                    : path[0] == '/'                   ? realpath(path, NULL)
                                                                       : NULL;
        if (canonical && !(list == &plan->read && plan_can_be_steered(plan, canonical)) &&
            !path_find_tree(list, canonical))
            strings_add(list, canonical);
    }
}

static void use_model(struct strings *values, const struct model *model)
{
    strings_assign(values, "url", model->endpoint.url);
    if (model->key.variable)
        strings_assign(values, "key_variable", model->key.variable);
}

static void apply_table(struct plan *plan, const struct toml_node *table,
                        const struct strings *values)
{
    template_expand_all(table_get(table, "arguments"), values, &plan->command);
    additions_apply(plan, table, values);
}

static int apply_preset(struct plan *plan, const char *program, struct error *err)
{
    const struct toml_node *root = &plan->agent.root;
    AUTO_STRINGS struct strings values = { 0 };
    additions_find_values(plan, &plan->agent, program, &values);
    int r = plan_models(plan, &values, err);
    if (r < 0)
        return r;
    if (plan->model_count > 0)
        use_model(&values, &plan->models[0]);
    apply_table(plan, root, &values);
    bool is_local = false;
    for (size_t i = 0; i < plan->model_count; i++) {
        use_model(&values, &plan->models[i]);
        apply_table(plan, plan->models[i].provider, &values);
        is_local |= plan->models[i].endpoint.is_local;
    }
    const struct toml_node *loopback = table_get(root, "loopback");
    if (is_local && loopback)
        apply_table(plan, loopback, &values);
    else if (is_local)
        plan_warn(plan, "the model is on your loopback, and in the box that name means the box's "
                        "own; the agent must be told to use the proxy for it");

    add_grants(plan, "read", &values, &plan->read);
    add_grants(plan, "exec", &values, &plan->exec);
    FOR_EACH_CHILD(name, table_get(root, "left_out"))
        if (operator_variable(name->string))
            plan_warn(plan, "%s is not supported, and does not reach the box", name->string);
    return 0;
}

/* The heap path of the interpreter with which the agent can have a sandbox of its own, or NULL.
 * That takes a script in an npm package, whose needs are all in `node_modules`. */
static char *find_node(const struct plan *plan, const char *script)
{
    struct script_line line;
    AUTO_CLOSE int fd = file_open(AT_FDCWD, script, O_RDONLY | O_NONBLOCK, 0, 0);
    if (fd < 0 || !script_read_line(fd, &line) || !text_equal(line.argument, "node") ||
        !strstr(script, "/node_modules/") || plan_can_be_steered(plan, script))
        return NULL;
    AUTO_FREE char *found = find_program("node", plan->project->top);
    AUTO_FREE char *node = found ? realpath(found, NULL) : NULL;
    return node && is_binary(node) && !is_shim(found, node) ? take_ptr(&node) : NULL;
}

static void run_with_node(struct plan *plan, const char *node, const char *script)
{
    strings_add(&plan->command, node);
    strings_add(&plan->command, script);
    /* Packages can bring native modules, which need the system's libraries. */
    int len = (int)(strstr(script, "/node_modules/") - script);
    AUTO_FREE char *packages = string_format("%.*s/node_modules", len, script);
    if (!path_is_within(packages, "/usr/lib")) {
        strings_add(&plan->read, packages);
        strings_add(&plan->exec, packages);
    }
    strings_add(&plan->read, "/usr/lib");
    /* Debian keeps parts of Node itself there. */
    if (path_is_within(node, "/usr") && access(DEBIAN_NODE_PARTS, F_OK) == 0)
        strings_add(&plan->read, DEBIAN_NODE_PARTS);
}

/* Inside the box `bash` is the alias. */
static void run_as_command(struct plan *plan, const char *program, const struct strings *command)
{
    strings_split(&plan->command, "/usr/bin/env|bash|-c|exec \"$0\" \"$@\"", '|');
    strings_add(&plan->command, program);
    strings_extend(&plan->command, command, 1);
    plan_add_installation(plan, program, plan->agent.file);
}

int plan_agent(struct plan *plan, const struct strings *command, struct error *err)
{
    const char *name =
        command->count > 0 ? command->items[0] : table_string(&plan->agent.root, "program", NULL);
    if (!name)
        return error_set(err, -EINVAL, "%s names no `program`; give one with `box init -- COMMAND`",
                         plan->agent.file);
    AUTO_FREE char *found = NULL;
    int r = locate_program(plan, name, &found, err);
    if (r < 0)
        return r;
    /* The shell can run the agent as `rg` or `apply_patch` only if it is not a script. */
    AUTO_FREE char *native = is_binary(found) ? NULL : find_native_program(plan, found);
    const char *program = native ?: found;
    AUTO_FREE char *canonical = path_resolve_existing(program);
    AUTO_FREE char *node = command->count == 0 ? find_node(plan, canonical) : NULL;

    /* What any other script or program needs is not known, so it runs as a command does. */
    if (node)
        run_with_node(plan, node, canonical);
    else if (command->count == 0 && is_binary(program) && !is_shim(program, canonical))
        strings_add(&plan->command, program);
    else
        run_as_command(plan, program, command);
    plan_add_toolchain(plan, program, plan->agent.file);
    return apply_preset(plan, program, err);
}
