/* The shape of a stdio [mcp.<name>], and which one a run of an alias means. */
#include <limits.h>

#include "config/reader.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define OWN_ALIASES "zsh bash sh python3 python"

static const char *alias_of(const struct process_table *server)
{
    return path_last_name(server->command.items[0]);
}

bool config_is_wildcard(const struct process_table *server, size_t index)
{
    return server->has_wildcards && index > 0 && text_equal(server->command.items[index], "*");
}

/* Only two commands with wildcards can both fit, because one without any comes first. */
static bool are_confusable(const struct process_table *a, const struct process_table *b)
{
    bool may_fit = text_equal(alias_of(a), alias_of(b)) && a->command.count == b->command.count &&
                   a->has_wildcards == b->has_wildcards;
    for (size_t i = 1; may_fit && i < a->command.count; i++)
        may_fit = text_equal(a->command.items[i], b->command.items[i]) ||
                  config_is_wildcard(a, i) || config_is_wildcard(b, i);
    return may_fit;
}

int read_stdio_server(const struct reader *reader, const struct toml_node *table)
{
    struct config *config = reader->config;
    struct process_table *server = ARRAY_APPEND(config->servers, config->server_count);
    int r = read_process(reader, table, server, PROCESS_SERVER);
    if (r < 0)
        return r;
    server->has_wildcards =
        table_flag(table, "argument_wildcards") && strings_contain(&server->command, "*");

    const struct toml_node *command = table_get(table, "command");
    const char *alias = alias_of(server);
    if (alias[strspn(alias, ".")] == '\0' || strlen(alias) > NAME_MAX)
        return refuse(reader, command, "`command` program \"%s\" must end in a file's name",
                      server->command.items[0]);
    for (const struct process_table *other = config->servers; other != server; other++)
        if (are_confusable(other, server))
            return refuse(reader, command,
                          "`%s` also runs \"%s\", and their arguments do not tell the two apart",
                          other->title, alias);
    if (text_is_one_of(alias, OWN_ALIASES))
        return refuse(reader, command, "`command` program \"%s\" is one of Box's own aliases",
                      alias);
    return 0;
}

void config_alias_names(const struct config *config, struct strings *names)
{
    strings_split(names, OWN_ALIASES, ' ');
    if (config->runs_any_program)
        strings_add(names, ANY_PROGRAM_ALIAS);
    for (size_t i = 0; i < config->server_count; i++)
        strings_add_once(names, alias_of(&config->servers[i]));
}

static bool takes(const struct process_table *server, const struct strings *argv,
                  const struct strings *variables)
{
    AUTO_STRINGS struct strings expanded = { 0 };
    config_expand_command(server, variables, &expanded);
    bool fits = argv->count == expanded.count;
    for (size_t i = 1; fits && i < argv->count; i++)
        fits = config_is_wildcard(server, i) || text_equal(argv->items[i], expanded.items[i]) ||
               text_equal(argv->items[i], server->command.items[i]);
    return fits;
}

int config_choose_server(const struct config *config, const char *alias, const struct strings *argv,
                         const struct strings *variables, struct error *err)
{
    AUTO_STRINGS struct strings titles = { 0 };
    int last = -1, chosen = -1;
    for (int i = 0; i < (int)config->server_count; i++) {
        const struct process_table *server = &config->servers[i];
        if (!text_equal(alias_of(server), alias))
            continue;
        strings_add(&titles, config->servers[last = i].title);
        if (takes(server, argv, variables) && (chosen < 0 || !server->has_wildcards))
            chosen = i;
    }
    if (titles.count == 0)
        return error_set(err, -ENOENT, "no MCP server declares the program \"%s\" in box.toml",
                         alias);
    if (chosen >= 0)
        return chosen;
    if (titles.count == 1 && !config->servers[last].has_wildcards) {
        if (argv->count > 1)
            log_warning("`%s` starts with the arguments in box.toml, not those that the agent gave",
                        titles.items[0]);
        return last;
    }
    AUTO_FREE char *list = strings_join(&titles, "`, `");
    return error_set(err, -EINVAL, "these arguments of \"%s\" fit no `command` of `%s` in box.toml",
                     alias, list);
}
