/* The shape of [agent], [tool.<label>] and stdio [mcp.<name>]. */
#include <limits.h>

#include "config/paths.h"
#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

static const struct key_rule list_rules[] = {
    [LIST_READ] = { "read", TOML_ARRAY, false },
    [LIST_WRITE] = { "write", TOML_ARRAY, false },
    [LIST_READ_FILE] = { "read_file", TOML_ARRAY, false },
    [LIST_WRITE_FILE] = { "write_file", TOML_ARRAY, false },
    [LIST_LIST] = { "list", TOML_ARRAY, false },
    [LIST_METADATA] = { "metadata", TOML_ARRAY, false },
    [LIST_EXEC] = { "exec", TOML_ARRAY, false },
    [LIST_DENY] = { "deny", TOML_ARRAY, false },
    [LIST_DENY_WRITE] = { "deny_write", TOML_ARRAY, false },
    [LIST_COUNT] = { 0 },
};

/* A server takes all of these, a tool those from the third on, the agent from the fourth. */
static const struct key_rule process_rules[] = {
    { "type", TOML_STRING, true },
    { "argument_wildcards", TOML_BOOLEAN, false },
    { "network", TOML_TABLE, false },
    { "inherit_env", TOML_ARRAY, false },
    { "command", TOML_ARRAY, true },
    { "workspace", TOML_STRING, false },
    { "env", TOML_TABLE, false },
    { "filesystem", TOML_TABLE, false },
    { "sockets", TOML_ARRAY, false },
    { "ingress", TOML_OTHER, false },
    { NATIVE_POLICY_KEY, TOML_BOOLEAN, false },
    { "file-watching", TOML_BOOLEAN, false }, /* only macOS needs it */
    { 0 },
};
static const size_t first_rule[] = {
    [PROCESS_SERVER] = 0, [PROCESS_TOOL] = 2, [PROCESS_AGENT] = 3
};

const char *grant_list_name(enum grant_list list)
{
    return list_rules[list].name;
}

/* Takes a ${...} that Box replaces, and returns its variable; or takes nothing and returns NULL. */
static const char *take_reference(struct slice *rest)
{
    static const char *const names[] = {
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
        "OTEL_EXPORTER_OTLP_PROTOCOL",
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        struct slice after = *rest;
        if (slice_skip_prefix(&after, "${") && slice_skip_prefix(&after, names[i]) &&
            slice_skip_prefix(&after, "}")) {
            *rest = after;
            return names[i];
        }
    }
    return NULL;
}

static char *expand_argument(const char *argument, const struct strings *variables)
{
    AUTO_BUFFER struct buffer expanded = buffer_with_limit(2 * (size_t)CONFIG_BYTES_MAX);
    for (struct slice rest = slice_of_string(argument), byte; rest.len > 0;) {
        const char *name = take_reference(&rest);
        const char *value = name ? strings_lookup(variables, name) : NULL;
        if (value)
            buffer_append_string(&expanded, value);
        else if (!name && slice_take(&rest, 1, &byte))
            buffer_append(&expanded, byte.ptr, 1);
    }
    return string_copy(buffer_string(&expanded));
}

void config_expand_command(const struct process_table *table, const struct strings *variables,
                           struct strings *argv)
{
    strings_add(argv, table->command.items[0]);
    for (size_t i = 1; i < table->command.count; i++)
        strings_add_owned(argv, expand_argument(table->command.items[i], variables));
}

static int check_references(const struct reader *reader, const struct toml_node *argument)
{
    for (struct slice rest = slice_of_string(argument->string), name; rest.len > 0;) {
        if (take_reference(&rest))
            continue;
        if (!slice_skip_prefix(&rest, "${"))
            slice_take(&rest, 1, &name);
        else if (!slice_take_until(&rest, '}', &name))
            return 0;
        else
            return refuse(reader, argument,
                          "`command` holds ${%.*s}; Box replaces only "
                          "${OTEL_EXPORTER_OTLP_ENDPOINT}, ${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT} "
                          "and ${OTEL_EXPORTER_OTLP_PROTOCOL}",
                          (int)name.len, name.ptr);
    }
    return 0;
}

static int read_command(const struct reader *reader, const struct toml_node *command,
                        struct process_table *process)
{
    if (command->count == 0 || !*command->children[0].string)
        return refuse(reader, command, "`command` names no program");
    const char *program = command->children[0].string;
    if (program[0] != '/' && strchr(program, '/'))
        return refuse(reader, command,
                      "`command` program \"%s\" must be an absolute path or a bare name%s", program,
                      tilde_hint(program));
    if (strstr(program, "${"))
        return refuse(reader, command, "`command` program \"%s\" cannot hold ${...}", program);
    for (size_t i = 0; i < command->count; i++) {
        int r = check_references(reader, &command->children[i]);
        if (r < 0)
            return r;
        strings_add(&process->command, command->children[i].string);
    }
    return 0;
}

static int read_variable(const struct reader *reader, const struct toml_node *node,
                         struct process_table *process)
{
    const char *name = node->key;
    int r = reader_check_type(reader, node, TOML_STRING);
    if (r < 0)
        return r;
    if (!variable_name_is_valid(name))
        return refuse(reader, node, "`env` name \"%s\" must match [A-Za-z_][A-Za-z0-9_]*", name);
    if (variable_is_loader_hook(name))
        return refuse(reader, node,
                      "`env` name \"%s\" would also reach the loader of Box's own programs, so a "
                      "table cannot set it",
                      name);
    if (variable_is_set_by_box(name) && !(process->native_egress && variable_is_of_gateway(name)))
        return refuse(reader, node,
                      "`env` name \"%s\" is set by the box itself, so a table cannot claim it",
                      name);
    if ((text_equal(name, "HOME") || text_equal(name, "TMPDIR")) && node->string[0] != '/')
        return refuse(reader, node, "`env.%s` \"%s\" must be absolute%s", name, node->string,
                      tilde_hint(node->string));
    strings_add_owned(&process->env, string_format("%s=%s", name, node->string));
    return 0;
}

static int read_env(const struct reader *reader, const struct toml_node *env,
                    struct process_table *process)
{
    int r = reader_check_count(reader, env, CONFIG_VARIABLES_MAX, "names");
    for (size_t i = 0; r == 0 && env && i < env->count; i++)
        r = read_variable(reader, &env->children[i], process);
    return r;
}

static int read_inherit_env(const struct reader *reader, const struct toml_node *array,
                            struct process_table *process)
{
    process->has_inherit_env = array != NULL;
    if (reader_check_count(reader, array, CONFIG_VARIABLES_MAX, "names") < 0)
        return -EINVAL;
    FOR_EACH_CHILD(node, array) {
        AUTO_FREE char *example = string_copy(node->string);
        for (char *star = example; (star = strchr(star, '*'));)
            *star = '_';
        if (!variable_name_is_valid(example))
            return refuse(reader, node,
                          "`inherit_env` entry \"%s\" must be a variable's name, in which `*` may "
                          "stand for any text",
                          node->string);
        if (!variable_can_be_inherited(node->string))
            return refuse(reader, node,
                          "`inherit_env` entry \"%s\" is a loader hook or a name that the box sets "
                          "itself, so it is never passed on",
                          node->string);
        strings_add(&process->inherit_env, node->string);
    }
    return 0;
}

void config_refuse_entry(const struct config *config, const struct process_table *table,
                         const struct path_entry *entry, struct error *err)
{
    error_describe(err, "`%s` filesystem entry \"%.1024s\" is refused: %s (%s:%u)", table->title,
                   entry->spelling, err->text, config->file_as_typed, entry->line);
}

static int refuse_shape(const struct reader *reader, const struct process_table *process,
                        enum grant_list list, const struct path_entry *entry, const char *problem)
{
    error_describe(reader->err, "`filesystem.%s` path \"%.1024s\" %s", grant_list_name(list),
                   entry->spelling, problem);
    config_refuse_entry(reader->config, process, entry, reader->err);
    return -EINVAL;
}

const char *path_entry_problem(const struct path_entry *entry, bool has_pattern)
{
    if (!entry->path)
        return "must be absolute or start with `~/`";
    if (has_pattern || has_control_character(entry->spelling))
        return "must be exact and contain no pattern or control character";
    if (path_climbs(entry->spelling))
        return "carries `..`; name the path it means";
    return strlen(entry->path) >= PATH_MAX ? "is longer than a path can be" : NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const struct path_entry *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int read_list(const struct reader *reader, const struct toml_node *array,
                     struct process_table *process, enum grant_list which)
{
    AUTO_FREE struct path_entry *sorted = memory_zeroed(array->count + 1, sizeof(*sorted));
    for (size_t i = 0; i < array->count; i++) {
        const struct toml_node *node = &array->children[i];
        AUTO_FREE char *plain = path_unescape(node->string);
        sorted[i] = *path_list_add(reader, &process->lists[which], node, plain ?: node->string);
        const char *problem = path_entry_problem(&sorted[i], !plain);
        if (problem)
            return refuse_shape(reader, process, which, &sorted[i], problem);
    }
    qsort(sorted, array->count, sizeof(*sorted), compare_entries);
    for (size_t i = 1; i < array->count; i++)
        if (text_equal(sorted[i - 1].path, sorted[i].path))
            return refuse_shape(reader, process, which, &sorted[i], "appears twice");
    return 0;
}

static int read_filesystem(const struct reader *reader, const struct toml_node *table,
                           struct process_table *process)
{
    if (!table)
        return 0;
    struct key_rule rules[LIST_COUNT + 1] = { 0 };
    for (size_t list = 0, count = 0; list < LIST_COUNT; list++) {
        const struct toml_node *node = table_get(table, list_rules[list].name);
        if (process->kind == PROCESS_AGENT || (list != LIST_METADATA && list != LIST_EXEC))
            rules[count++] = list_rules[list];
        else if (node)
            return refuse(reader, node,
                          "`filesystem.%s` is refused on `%s`: only the agent takes that list, and "
                          "this process can stat and run whatever it can read",
                          node->key, process->title);
    }
    int r = reader_check_keys(reader, table, rules);
    for (enum grant_list list = 0; r == 0 && list < LIST_COUNT; list++) {
        const struct toml_node *array = table_get(table, grant_list_name(list));
        r = array ? read_list(reader, array, process, list) : 0;
    }
    return r;
}

static int read_switches(const struct reader *reader, const struct toml_node *table,
                         struct process_table *process)
{
    static const struct key_rule network_rules[] = { { "contain_egress", TOML_BOOLEAN, false },
                                                     { 0 } };
    const struct toml_node *native = table_get(table, NATIVE_POLICY_KEY);
    if (native && native->boolean && !reader->config->native_policy)
        return refuse(reader, native,
                      "`" NATIVE_POLICY_KEY " = true` needs the same in `[experimental-features]`");
    process->native_policy = native ? native->boolean : reader->config->native_policy;

    const struct toml_node *network = table_get(table, "network");
    int r = network ? reader_check_keys(reader, network, network_rules) : 0;
    const struct toml_node *contain = table_get(network, "contain_egress");
    process->native_egress = r == 0 && contain && !contain->boolean;
    return r;
}

int read_process(const struct reader *reader, const struct toml_node *table,
                 struct process_table *process, enum process_kind kind)
{
    static const char *const families[] = {
        [PROCESS_AGENT] = "", [PROCESS_TOOL] = "tool.", [PROCESS_SERVER] = "mcp."
    };
    process->kind = kind;
    process->name = table->key;
    process->title = reader_keep(reader, string_format("[%s%s]", families[kind], table->key));
    process->line = table->line;
    int r = reader_check_keys(reader, table, &process_rules[first_rule[kind]]);
    if (r < 0)
        return r;

    const struct toml_node *workspace = table_get(table, "workspace");
    if (workspace && workspace->string[0] != '/')
        return refuse(reader, workspace, "`workspace` \"%s\" must be absolute%s", workspace->string,
                      tilde_hint(workspace->string));
    process->workspace = table_string(table, "workspace", NULL);

    r = read_command(reader, table_get(table, "command"), process)
            ?: read_switches(reader, table, process);
    if (r == 0)
        r = read_env(reader, table_get(table, "env"), process);
    if (r == 0)
        r = read_inherit_env(reader, table_get(table, "inherit_env"), process);
    if (r == 0)
        r = read_sockets(reader, table_get(table, "sockets"), &process->sockets);
    const struct toml_node *ingress = table_get(table, "ingress");
    if (r == 0 && ingress && kind != PROCESS_AGENT)
        r = refuse(
            reader, ingress,
            "only `[agent]` and `[shell]` take `ingress`; a tool listens in the shell's network");
    if (r == 0)
        r = read_ingresses(reader, ingress, true);
    return r < 0 ? r : read_filesystem(reader, table_get(table, "filesystem"), process);
}

int read_agent(const struct reader *outer, const struct toml_node *table)
{
    const struct reader reader = { outer->config, outer->err, "invalid `[agent]` table" };
    const struct toml_node *network = table_get(table, "network");
    if (network)
        return refuse(
            &reader, network,
            "`network` is refused on `[agent]`: its traffic always goes through the gateway");
    reader.config->agent = NEW(struct process_table);
    return read_process(&reader, table, reader.config->agent, PROCESS_AGENT);
}

static bool same_command(const struct strings *a, const struct strings *b)
{
    for (size_t i = 0; i < a->count && i < b->count; i++)
        if (!text_equal(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

int read_tool(const struct reader *outer, const struct toml_node *table)
{
    struct config *config = outer->config;
    AUTO_FREE char *opening = string_format("invalid `[tool.%s]` table", table->key);
    const struct reader reader = { config, outer->err, opening };
    if (!is_component(table->key))
        return refuse(&reader, table, "its label must be " COMPONENT_RULE);
    struct process_table *tool = ARRAY_APPEND(config->tools, config->tool_count);
    int r = read_process(&reader, table, tool, PROCESS_TOOL);
    for (const struct process_table *other = config->tools; r == 0 && other != tool; other++)
        if (same_command(&other->command, &tool->command))
            return refuse(&reader, table, "`%s` has the same `command`", other->title);
    return r;
}
