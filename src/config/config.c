/* The top level of box.toml. */
#include "config/paths.h"
#include "config/reader.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    RECORDS_MIB_DEFAULT = 1024,
};

static int read_identity(const struct reader *reader, const struct toml_node *root)
{
    struct config *config = reader->config;
    const struct toml_node *name = table_get(root, "name");
    if (!is_component(name->string) || strlen(name->string) > BOX_NAME_BYTES_MAX)
        return refuse(reader, name,
                      "box name \"%.256s\" is invalid: it must be " COMPONENT_RULE
                      ", at most %d bytes, and not `.` or `..`",
                      name->string, BOX_NAME_BYTES_MAX);
    config->name = name->string;

    const struct toml_node *box_dir = table_get(root, "box_dir");
    if (box_dir->string[0] != '/')
        return refuse(reader, box_dir, "`box_dir` \"%s\" must be absolute%s", box_dir->string,
                      tilde_hint(box_dir->string));
    config->box_dir = path_tidy(box_dir->string);
    return 0;
}

/* It is the file's name, or a table that has the name in `source`. */
static int read_policy_key(const struct reader *reader, const struct toml_node *policy)
{
    static const struct key_rule rules[] = { { "source", TOML_STRING, true },
                                             { "enforcement", TOML_STRING, false },
                                             { 0 } };
    static const char *const modes[] = { "enforce", "log_only", NULL };
    const struct toml_node *source = policy;
    if (policy->type == TOML_TABLE) {
        int r = reader_check_keys(reader, policy, rules);
        if (r == 0)
            r = reader_choose(reader, table_get(policy, "enforcement"), "enforcement", modes);
        if (r < 0)
            return r;
        reader->config->only_logs = r == 1;
        source = table_get(policy, "source");
    }
    if (!*source->string)
        return refuse(reader, source, "`policy` names no file");
    reader->config->policy_as_written = source->string;
    return 0;
}

static int read_features(const struct reader *reader, const struct toml_node *table)
{
    /* Strands Box's last two are accepted only as false. */
    static const struct key_rule rules[] = {
        { NATIVE_POLICY_KEY, TOML_BOOLEAN, false },
        { "secret-sources", TOML_BOOLEAN, false },
        { "ingress", TOML_BOOLEAN, false },
        { "tool-grammars", TOML_BOOLEAN, false },
        { "linux-passthrough-mounts", TOML_BOOLEAN, false },
        { 0 },
    };
    int r = reader_check_keys(reader, table, rules);
    for (size_t i = ARRAY_LEN(rules) - 3; r == 0 && rules[i].name; i++)
        if (table_flag(table, rules[i].name))
            return refuse(reader, table_get(table, rules[i].name), UNSUPPORTED "`%s`",
                          rules[i].name);
    const struct toml_node *ingress = table_get(table, "ingress"),
                           *sources = table_get(table, "secret-sources");
    if (r == 0 && ingress && !ingress->boolean &&
        table_get(table_get(table->parent, "agent"), "ingress"))
        return refuse(reader, ingress, "`ingress` is false, but `[agent]` declares one");
    if (r == 0 && sources && !sources->boolean && table_get(table->parent, "secret-source"))
        return refuse(reader, sources, "`secret-sources` is false, but the file declares one");
    reader->config->native_policy = table_flag(table, NATIVE_POLICY_KEY);
    return r;
}

static int read_limits(const struct reader *reader, const struct toml_node *table)
{
    static const struct key_rule rules[] = { { "shell", TOML_TABLE, false }, { 0 } };
    const struct toml_node *shell = table_get(table, "shell");
    return reader_check_keys(reader, table, rules) ?: shell ? read_shell_limits(reader, shell) : 0;
}

static int read_server(const struct reader *outer, const struct toml_node *table)
{
    AUTO_FREE char *opening = string_format("invalid MCP server \"%s\"", table->key);
    const struct reader reader = { outer->config, outer->err, opening };
    if (!is_component(table->key))
        return refuse(&reader, table, "its name must be " COMPONENT_RULE);
    int r = reader_check_type(&reader, table, TOML_TABLE);
    if (r < 0)
        return r;
    const char *type = table_string(table, "type", "");
    if (text_equal(type, "stdio"))
        return read_stdio_server(&reader, table);
    if (text_equal(type, "http"))
        return read_http_server(&reader, table);
    return refuse(&reader, table, "`type` must be \"stdio\" or \"http\"");
}

/* In the order of reading: the features set the process tables' defaults, and the records
 * depend on the targets. */
static const struct section {
    const char *key;
    bool holds_named_tables;
    int (*read)(const struct reader *reader, const struct toml_node *table);
} sections[] = {
    { "experimental-features", false, read_features },
    { "agent", false, read_agent },
    { "shell", false, read_shell },
    { "limits", false, read_limits },
    { "tool", true, read_tool },
    { "secret-source", true, read_secret_source },
    { "mcp", true, read_server },
    { "gateway", false, read_gateway },
    { "egress", true, read_egress },
    { "telemetry", true, read_target },
    { "records", false, read_records },
    { "journal", false, read_journal },
};

static int read_section(const struct reader *reader, const struct section *section,
                        const struct toml_node *table)
{
    if (!section->holds_named_tables)
        return section->read(reader, table);
    if (table->count > CONFIG_TABLES_MAX)
        return refuse(reader, table, "more than %d `[%s.*]` tables", CONFIG_TABLES_MAX, table->key);
    int r = 0;
    for (size_t i = 0; r == 0 && i < table->count; i++)
        r = section->read(reader, &table->children[i]);
    return r;
}

int config_parse(struct config *config, struct slice text, struct error *err)
{
    struct toml_node *root = &config->document;
    int r = toml_parse((const char *)text.ptr, text.len, root, err);
    if (r < 0)
        return error_wrap(err, r, "cannot parse config file %s", config->file_as_typed);

    const struct toml_node *policy = table_get(root, "policy");
    enum {
        PLAIN_KEYS = 5
    };
    struct key_rule rules[PLAIN_KEYS + ARRAY_LEN(sections) + 1] = {
        { "name", TOML_STRING, true },
        { "box_dir", TOML_STRING, true },
        { "policy", policy && policy->type == TOML_TABLE ? TOML_TABLE : TOML_STRING, false },
        /* Strands Box's switches for its own Python, and for macOS. */
        { "monty", TOML_BOOLEAN, false },
        { "file-attributes", TOML_BOOLEAN, false },
    };
    for (size_t i = 0; i < ARRAY_LEN(sections); i++)
        rules[PLAIN_KEYS + i] = (struct key_rule){ sections[i].key, TOML_TABLE, false };

    config->records_bytes_max = RECORDS_MIB_DEFAULT * MIB;
    const struct reader reader = { config, err, NULL };
    r = reader_check_keys(&reader, root, rules);
    if (r == 0)
        r = read_identity(&reader, root);
    if (r == 0 && policy)
        r = read_policy_key(&reader, policy);
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(sections); i++) {
        const struct toml_node *table = table_get(root, sections[i].key);
        r = table ? read_section(&reader, &sections[i], table) : 0;
    }
    return r;
}

void source_file_done(struct source_file *source)
{
    free(source->path);
    free(source->entry);
    buffer_done(&source->text);
}

static void process_table_done(struct process_table *table)
{
    for (size_t list = 0; list < LIST_COUNT; list++)
        free(table->lists[list].entries);
    free(table->sockets.entries);
    strings_done(&table->command);
    strings_done(&table->env);
    strings_done(&table->inherit_env);
}

static void secret_program_done(struct secret_program *program)
{
    strings_done(&program->command);
    strings_done(&program->passed_names);
    strings_done(&program->secret_names);
    strings_done(&program->private_paths);
}

static void route_done(struct route *route)
{
    for (size_t i = 0; i < route->destination_count; i++)
        destination_done(&route->destinations[i]);
    free(route->destinations);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    if (config->agent)
        process_table_done(config->agent);
    for (size_t i = 0; i < config->tool_count; i++)
        process_table_done(&config->tools[i]);
    for (size_t i = 0; i < config->server_count; i++)
        process_table_done(&config->servers[i]);
    for (size_t i = 0; i < config->secret_program_count; i++)
        secret_program_done(&config->secret_programs[i]);
    free(config->secret_programs);
    strings_done(&config->upgraded_hosts);
    for (size_t i = 0; i < config->route_count; i++)
        route_done(&config->routes[i]);
    source_file_done(&config->file);
    source_file_done(&config->policy);
    strings_done(&config->shell_programs);
    strings_done(&config->journal.rebuildable);
    strings_done(&config->storage);
    toml_done(&config->document);
    free(config->toolchains.entries);
    free(config->shell_sockets.entries);
    free(config->ingresses);
    free(config->agent);
    free(config->tools);
    free(config->servers);
    free(config->routes);
    free(config->targets);
    free(config->file_as_typed);
    free(config->home_as_given);
    free(config->home);
    free(config->box_dir);
    free(config);
}
