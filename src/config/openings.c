/* The shape of the two ways into a box's network that need no permit: `ingress` and `sockets`. */
#include <arpa/inet.h>
#include <limits.h>

#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/memory.h"

static bool is_address(const char *host)
{
    struct in6_addr bytes;
    return inet_pton(strchr(host, ':') ? AF_INET6 : AF_INET, host, &bytes) == 1;
}

static int read_ingress(const struct reader *reader, const struct toml_node *table,
                        bool is_for_agent)
{
    static const struct key_rule rules[] = { { "listen", TOML_STRING, true },
                                             { "workload_port", TOML_INTEGER, true },
                                             { 0 } };
    struct config *config = reader->config;
    int r = reader_check_keys(reader, table, rules);
    if (r < 0)
        return r;
    const struct toml_node *listen = table_get(table, "listen");
    const struct toml_node *port = table_get(table, "workload_port");
    struct ingress ingress = { .workload_port = (uint16_t)port->integer,
                               .is_for_agent = is_for_agent };
    if (!authority_parse(slice_of_string(listen->string), 0, &ingress.listen) ||
        !is_address(ingress.listen.host))
        return refuse(reader, listen,
                      "`listen` \"%.256s\" must be an address and a port, such as "
                      "\"127.0.0.1:3000\" or \"[::1]:3000\"",
                      listen->string);
    if (port->integer < 1 || port->integer > UINT16_MAX)
        return refuse(reader, port, "`workload_port` must be from 1 to %d", UINT16_MAX);
    for (size_t i = 0; i < config->ingress_count; i++)
        if (authority_equal(&config->ingresses[i].listen, &ingress.listen))
            return refuse(reader, listen, "another ingress has `listen` \"%s\"", listen->string);
    *ARRAY_APPEND(config->ingresses, config->ingress_count) = ingress;
    return 0;
}

int read_ingresses(const struct reader *reader, const struct toml_node *array, bool is_for_agent)
{
    if (!array)
        return 0;
    if (array->type != TOML_ARRAY)
        return refuse(reader, array, "`ingress` must be a list of tables: write [[%s.ingress]]",
                      array->parent->key);
    if (array->count > CONFIG_OPENINGS_MAX)
        return refuse(reader, array, "more than %d `ingress` tables", CONFIG_OPENINGS_MAX);
    int r = 0;
    for (size_t i = 0; i < array->count && r == 0; i++)
        r = read_ingress(reader, &array->children[i], is_for_agent);
    return r;
}

static bool is_socket_entry(const struct path_entry *entry)
{
    if (entry->spelling[0] == '$')
        return variable_name_is_valid(&entry->spelling[1]) &&
               variable_can_be_inherited(&entry->spelling[1]) &&
               strlen(entry->spelling) <= NAME_MAX;
    return !path_entry_problem(entry, false);
}

int read_sockets(const struct reader *reader, const struct toml_node *array, struct path_list *list)
{
    if (reader_check_count(reader, array, CONFIG_OPENINGS_MAX, "entries") < 0)
        return -EINVAL;
    FOR_EACH_CHILD(node, array)
        if (!is_socket_entry(path_list_add(reader, list, node, node->string)))
            return refuse(reader, node,
                          "`sockets` entry \"%.1024s\" must be an absolute path, start with `~/`, "
                          "or name a variable, as \"$SSH_AUTH_SOCK\" does",
                          node->string);
    return 0;
}
