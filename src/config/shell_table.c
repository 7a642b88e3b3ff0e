/* The shape of [shell] and [limits.shell]. */

#include "config/reader.h"
#include "lib/base/text.h"

static int read_programs(const struct reader *reader, const struct toml_node *programs)
{
    if (programs->type == TOML_STRING) {
        reader->config->runs_any_program = text_equal(programs->string, "any");
        return reader->config->runs_any_program
                   ? 0
                   : refuse(reader, programs, "`programs` must be \"any\" or a list of programs");
    }
    FOR_EACH_CHILD(node, programs) {
        const char *program = node->string;
        if (!*program || (program[0] != '/' && strchr(program, '/')))
            return refuse(reader, node,
                          "`programs` entry \"%s\" must be an absolute path or a bare name%s",
                          program, tilde_hint(program));
        strings_add(&reader->config->shell_programs, program);
    }
    return 0;
}

static int read_toolchains(const struct reader *reader, const struct toml_node *array)
{
    struct config *config = reader->config;
    if (array->count > 0 && !config->runs_any_program)
        return refuse(reader, array, "`toolchains` needs `programs = \"any\"`");
    if (reader_check_count(reader, array, CONFIG_TOOLCHAINS_MAX, "entries") < 0)
        return -EINVAL;
    FOR_EACH_CHILD(node, array) {
        const struct path_entry *entry =
            path_list_add(reader, &config->toolchains, node, node->string);
        const char *problem = entry->path && has_control_character(node->string)
                                  ? "must contain no control character"
                                  : path_entry_problem(entry, false);
        if (problem)
            return refuse(reader, node, "`toolchains` entry \"%.1024s\" %s", node->string, problem);
    }
    return 0;
}

int read_shell(const struct reader *outer, const struct toml_node *table)
{
    const struct toml_node *programs = table_get(table, "programs");
    const struct key_rule rules[] = {
        { "programs", programs && programs->type == TOML_STRING ? TOML_STRING : TOML_ARRAY, false },
        { "toolchains", TOML_ARRAY, false },
        { "sockets", TOML_ARRAY, false },
        { "ingress", TOML_OTHER, false },
        { 0 },
    };
    const struct reader reader = { outer->config, outer->err, "invalid `[shell]` table" };
    int r = reader_check_keys(outer, table, rules);
    if (r == 0 && programs)
        r = read_programs(&reader, programs);
    if (r == 0)
        r = read_sockets(&reader, table_get(table, "sockets"), &outer->config->shell_sockets);
    if (r == 0)
        r = read_ingresses(&reader, table_get(table, "ingress"), false);
    const struct toml_node *toolchains = table_get(table, "toolchains");
    return r == 0 && toolchains ? read_toolchains(&reader, toolchains) : r;
}

static int read_limit(const struct reader *reader, const struct toml_node *table, const char *key,
                      int64_t least, int64_t *ret)
{
    const struct toml_node *node = table_get(table, key);
    if (!node || (node->type == TOML_BOOLEAN && !node->boolean))
        return 0;
    if (node->type != TOML_INTEGER || node->integer < least)
        return refuse(reader, node, "`%s` must be a whole number of at least %d%s", key, (int)least,
                      node->type == TOML_BOOLEAN ? ", or false" : "");
    *ret = node->integer;
    return 0;
}

int read_shell_limits(const struct reader *outer, const struct toml_node *table)
{
    const struct toml_node *timeout = table_get(table, "timeout");
    const struct key_rule rules[] = {
        { "timeout", timeout && timeout->type == TOML_BOOLEAN ? TOML_BOOLEAN : TOML_INTEGER,
          false },
        { "max_input", TOML_INTEGER, false },
        { "max_output", TOML_INTEGER, false },
        { "max_stdin", TOML_INTEGER, false },
        { 0 },
    };
    const struct reader reader = { outer->config, outer->err, "invalid `[limits.shell]` table" };
    struct shell_limits *limits = &outer->config->shell_limits;
    return reader_check_keys(outer, table, rules)
               ?: read_limit(&reader, table, "timeout", 1, &limits->timeout_s)
               ?: read_limit(&reader, table, "max_input", 0, &limits->input_bytes)
               ?: read_limit(&reader, table, "max_output", 0, &limits->output_bytes)
               ?: read_limit(&reader, table, "max_stdin", 1, &limits->stdin_bytes);
}
