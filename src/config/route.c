/* The shape of [egress.<name>] and http [mcp.<name>]. No refusal repeats `secret.ref`, which may
 * be a pasted secret. */
#include <strings.h>

#include "config/reader.h"
#include "config/variables.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

enum {
    PHANTOM_PREFIX_MAX = 64
};

static const struct key_rule secret_rules[] = {
    { "ref", TOML_STRING, true },
    { "header", TOML_STRING, false },
    { "prefix", TOML_STRING, false },
    { "placement", TOML_STRING, false },
    { "param", TOML_STRING, false },
    { "inject", TOML_STRING, false },
    { "phantom_prefix", TOML_STRING, false },
    { 0 },
};

void secret_bind_header(struct secret_binding *secret, const char *name, const char *header,
                        const char *prefix)
{
    if (!header)
        header = "Authorization";
    if (!prefix)
        prefix = strcasecmp(header, "Authorization") == 0 ? "Bearer " : "";
    *secret = (struct secret_binding){ .source = SECRET_ENV,
                                       .name = string_copy(name),
                                       .header = string_copy(header),
                                       .prefix = string_copy(prefix),
                                       .param = string_copy(""),
                                       .phantom_prefix = string_copy("") };
}

static void replace(char **field, const char *text)
{
    free(*field);
    *field = string_copy(text);
}

static int read_signer(const struct reader *reader, const struct toml_node *table,
                       enum secret_source source, const char *name, struct secret_binding *secret)
{
    const char *scheme = source == SECRET_AWS ? "aws://" : "credsd://";
    if (!*name && source == SECRET_AWS)
        return refuse(reader, table,
                      UNSUPPORTED
                      "bare aws://; `secret.ref` must name a profile, as in aws://default");
    if (!*name || has_control_character(name))
        return refuse(reader, table, "`secret.ref` must name %s",
                      source == SECRET_AWS ? "a profile, as in aws://default"
                                           : "an environment, as in credsd://prod-inference");
    for (size_t i = 0; i < table->count; i++)
        if (!text_equal(table->children[i].key, "ref"))
            return refuse(reader, &table->children[i],
                          "%s signs each request, and takes no `secret.%s`", scheme,
                          table->children[i].key);
    secret_bind_header(secret, name, "", "");
    secret->source = source;
    return 0;
}

static int check_header(const struct reader *reader, const struct toml_node *table,
                        const struct secret_binding *secret)
{
    if (table_get(table, "param"))
        return refuse(reader, table, "`secret.param` needs placement \"query_param\"");
    if (!is_header_name(secret->header))
        return refuse(reader, table, "`secret.header` \"%s\" is not an HTTP header name",
                      secret->header);
    if (has_control_character(secret->prefix))
        return refuse(reader, table, "`secret.prefix` holds a control character");
    return 0;
}

static int read_placement(const struct reader *reader, const struct toml_node *table,
                          struct secret_binding *secret)
{
    static const char *const placements[] = { "header", "basic_auth", "query_param", NULL };
    int placement =
        reader_choose(reader, table_get(table, "placement"), "secret.placement", placements);
    if (placement < 0)
        return placement;
    secret->placement = (enum secret_placement)placement;
    if (placement == PLACEMENT_HEADER)
        return check_header(reader, table, secret);

    if (table_get(table, "header") || table_get(table, "prefix"))
        return refuse(reader, table, "placement \"%s\" takes no `secret.header` or `secret.prefix`",
                      placements[placement]);
    if (placement == PLACEMENT_BASIC_AUTH && table_get(table, "param"))
        return refuse(reader, table, "`secret.param` needs placement \"query_param\"");
    replace(&secret->header, "");
    replace(&secret->prefix, "");
    replace(&secret->param, table_string(table, "param", ""));
    if (placement == PLACEMENT_QUERY_PARAM &&
        !consists_of(secret->param, ASCII_ALPHANUMERICS "-._~!$'*+"))
        return refuse(
            reader, table,
            "placement \"query_param\" needs a `secret.param` of letters, digits and -._~!$'*+");
    return 0;
}

static int read_variable_secret(const struct reader *reader, const struct toml_node *table,
                                const char *name, struct secret_binding *secret)
{
    static const char *const injections[] = { "phantom", "always", NULL };
    if (!variable_name_is_valid(name))
        return refuse(reader, table, "`secret.ref` must name a variable after env://");
    if (text_equal(name, "HOME") || text_equal(name, "PATH") || variable_is_hook(name) ||
        variable_is_set_by_box(name))
        return refuse(reader, table, "`secret.ref` cannot name %s, which is set by the box itself",
                      name);
    secret_bind_header(secret, name, table_string(table, "header", NULL),
                       table_string(table, "prefix", NULL));

    int injection = reader_choose(reader, table_get(table, "inject"), "secret.inject", injections);
    if (injection < 0)
        return injection;
    secret->inject_always = injection == 1;
    replace(&secret->phantom_prefix, table_string(table, "phantom_prefix", "strands_box_"));
    if (!consists_of(secret->phantom_prefix, ASCII_ALPHANUMERICS "-_.~") ||
        strlen(secret->phantom_prefix) > PHANTOM_PREFIX_MAX)
        return refuse(reader, table,
                      "`secret.phantom_prefix` must be 1 to %d characters from A-Z a-z 0-9 - _ . ~",
                      PHANTOM_PREFIX_MAX);
    return read_placement(reader, table, secret);
}

static int read_secret(const struct reader *reader, const struct toml_node *table,
                       struct secret_binding *secret)
{
    int r = reader_check_keys(reader, table, secret_rules);
    if (r < 0)
        return r;
    struct slice name = slice_of_string(table_string(table, "ref", ""));
    if (slice_skip_prefix(&name, "env://"))
        return read_variable_secret(reader, table, (const char *)name.ptr, secret);
    if (slice_skip_prefix(&name, "aws://"))
        return read_signer(reader, table, SECRET_AWS, (const char *)name.ptr, secret);
    if (slice_skip_prefix(&name, "credsd://"))
        return read_signer(reader, table, SECRET_CREDSD, (const char *)name.ptr, secret);
    return refuse(reader, table_get(table, "ref"),
                  "`secret.ref` must be env://NAME, aws://PROFILE or credsd://ENVIRONMENT; a "
                  "literal secret is refused");
}

static const char *family(const struct route *route)
{
    return route->is_mcp ? "mcp" : "egress";
}

/* Compares the newest destination, that of `route`, with all before it. */
static int check_conflicts(const struct reader *reader, const struct toml_node *node,
                           const struct route *route)
{
    const struct destination *newest = &route->destinations[route->destination_count - 1];
    size_t total = 1;
    for (const struct route *other = reader->config->routes; other <= route; other++) {
        for (size_t i = 0; i < other->destination_count && &other->destinations[i] != newest; i++) {
            const struct destination *earlier = &other->destinations[i];
            if (++total > CONFIG_DESTINATIONS_MAX)
                return refuse(reader, node, "more than %d destinations", CONFIG_DESTINATIONS_MAX);
            if (other != route && (other->is_mcp || route->is_mcp) &&
                destinations_share_host(earlier, newest))
                return refuse(
                    reader, node,
                    "destination \"%s\" shares a host with `[%s.%s]`, and an MCP server's "
                    "host cannot appear in another table",
                    newest->spelling, family(other), other->name);
            if (destinations_overlap(earlier, newest))
                return refuse(reader, node, "destination \"%s\" overlaps \"%s\" of `[%s.%s]`",
                              newest->spelling, earlier->spelling, family(other), other->name);
        }
    }
    return 0;
}

static int read_destinations(const struct reader *reader, const struct toml_node *array,
                             struct route *route)
{
    if (array->count == 0)
        return refuse(reader, array, "`destinations` is empty");
    int r = 0;
    for (size_t i = 0; r == 0 && i < array->count; i++) {
        const struct toml_node *node = &array->children[i];
        struct destination *destination =
            ARRAY_APPEND(route->destinations, route->destination_count);
        r = destination_parse(node->string, destination, reader->err);
        if (r < 0)
            reader_locate(reader, node);
        else
            r = check_conflicts(reader, node, route);
    }
    return r;
}

/* Compares `secret`, the newest, with all before it. */
static int check_placeholder(const struct reader *reader, const struct toml_node *node,
                             const struct route *route, const struct secret_binding *secret)
{
    for (const struct route *other = reader->config->routes; other <= route; other++) {
        const struct secret_binding *both[] = { &other->secret, &other->second_secret };
        for (size_t i = 0; i < ARRAY_LEN(both); i++)
            if (secret->source == SECRET_ENV && both[i]->source == SECRET_ENV &&
                text_equal(secret->name, both[i]->name) &&
                !text_equal(secret->phantom_prefix, both[i]->phantom_prefix))
                return refuse(reader, node,
                              "%s holds one placeholder, but `[%s.%s]` gives it another "
                              "`secret.phantom_prefix`",
                              secret->name, family(other), other->name);
    }
    return 0;
}

static bool is_variable_in_header(const struct secret_binding *secret)
{
    return secret->source == SECRET_ENV && secret->placement == PLACEMENT_HEADER;
}

static int read_second_secret(const struct reader *reader, const struct toml_node *table,
                              struct route *route)
{
    struct secret_binding *second = &route->second_secret;
    int r = read_secret(reader, table, second);
    if (r == 0 && (!is_variable_in_header(&route->secret) || !is_variable_in_header(second) ||
                   strcasecmp(route->secret.header, second->header) == 0))
        return refuse(reader, table,
                      "`secret` and `second_secret` must both be env://NAME, in different headers");
    return r < 0 ? r : check_placeholder(reader, table, route, second);
}

static int read_route(const struct reader *reader, const struct toml_node *table, bool is_mcp)
{
    struct config *config = reader->config;
    struct route *route = ARRAY_APPEND(config->routes, config->route_count);
    *route =
        (struct route){ .name = string_copy(table->key), .line = table->line, .is_mcp = is_mcp };
    int r = read_destinations(reader, table_get(table, "destinations"), route);
    const struct toml_node *secret = table_get(table, "secret");
    if (r < 0 || !secret)
        return r;
    r = read_secret(reader, secret, &route->secret);
    if (r == 0)
        r = check_placeholder(reader, secret, route, &route->secret);
    const struct toml_node *second = table_get(table, "second_secret");
    return r < 0 || !second ? r : read_second_secret(reader, second, route);
}

int read_http_server(const struct reader *reader, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "type", TOML_STRING, true },
        { "destinations", TOML_ARRAY, true },
        { "secret", TOML_TABLE, false },
        { 0 },
    };
    int r = reader_check_keys(reader, table, rules);
    return r < 0 ? r : read_route(reader, table, true);
}

int read_egress(const struct reader *outer, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "destinations", TOML_ARRAY, true },
        { "protocol", TOML_STRING, false },
        { "second_secret", TOML_TABLE, false },
        { "secret", TOML_TABLE, false },
        { 0 },
    };
    int r = reader_check_keys(outer, table, rules);
    if (r < 0)
        return r;
    const struct toml_node *destinations = table_get(table, "destinations");
    AUTO_FREE char *opening =
        string_format("invalid credential entry for host \"%.256s\": `[egress.%s]`",
                      destinations->count ? destinations->children[0].string : "", table->key);
    const struct reader reader = { outer->config, outer->err, opening };
    if (!text_equal(table_string(table, "protocol", "http"), "http"))
        return refuse(&reader, table_get(table, "protocol"),
                      "`protocol` must be \"http\"; for an MCP server use `[mcp.<name>]` with type "
                      "= \"http\"");
    r = read_route(&reader, table, false);
    if (r == 0 && !table_get(table, "secret"))
        return refuse(
            &reader, table,
            "it has no `secret`, so it declares only a destination, which policy already decides");
    return r;
}

void secret_binding_done(struct secret_binding *secret)
{
    free(secret->name);
    free(secret->header);
    free(secret->prefix);
    free(secret->param);
    free(secret->phantom_prefix);
}

void route_done(struct route *route)
{
    for (size_t i = 0; i < route->destination_count; i++)
        destination_done(&route->destinations[i]);
    free(route->destinations);
    free(route->name);
    secret_binding_done(&route->secret);
    secret_binding_done(&route->second_secret);
}
