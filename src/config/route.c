/* The shape of [egress.<name>], http [mcp.<name>] and [gateway]. */
#include <strings.h>

#include "config/reader.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/address.h"
#include "lib/url/url.h"

enum {
    AWS_SCOPE_MAX = 63
};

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
            const char *exclusive = other->is_mcp || route->is_mcp ? "an MCP server's host"
                                    : other->backend.url || route->backend.url
                                        ? "a host with a backend"
                                        : NULL;
            if (other != route && exclusive && destinations_share_host(earlier, newest))
                return refuse(reader, node,
                              "destination \"%s\" shares a host with `[%s.%s]`, and %s cannot "
                              "appear in another table",
                              newest->spelling, family(other), other->name, exclusive);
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

static int read_signing_scope(const struct reader *reader, const struct toml_node *auth,
                              struct backend *backend)
{
    static const struct key_rule rules[] = { { "service", TOML_STRING, true },
                                             { "region", TOML_STRING, true },
                                             { 0 } };
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyz-" ASCII_DIGITS;
    const struct toml_node *aws = table_get(auth, "aws");
    if (backend->auth.source == SECRET_CREDSD)
        return refuse(reader, auth, "a backend's `auth` cannot come from credsd://");
    if ((backend->auth.source == SECRET_AWS) != (aws != NULL))
        return refuse(reader, auth, "`auth.aws` goes with an aws:// `auth.ref`, which needs it");
    int r = aws ? reader_check_keys(reader, aws, rules) : 0;
    backend->aws_service = table_string(aws, "service", "");
    backend->aws_region = table_string(aws, "region", "");
    if (r == 0 && aws &&
        (!consists_of(backend->aws_service, allowed) ||
         !consists_of(backend->aws_region, allowed) ||
         strlen(backend->aws_service) + strlen(backend->aws_region) > AWS_SCOPE_MAX))
        return refuse(reader, aws, "`auth.aws` takes short names of a-z 0-9 -");
    return r;
}

static int read_backend(const struct reader *reader, const struct toml_node *array,
                        struct backend *backend)
{
    static const struct key_rule rules[] = { { "url", TOML_STRING, true },
                                             { "auth", TOML_TABLE, false },
                                             { 0 } };
    if (array->type != TOML_ARRAY || array->count > 1)
        return refuse(reader, array, "`backends` must be an array of at most one table");
    int r = array->count ? reader_check_keys(reader, array->children, rules) : 0;
    if (r < 0 || array->count == 0)
        return r;
    backend->url = table_string(array->children, "url", "");
    AUTO_BUFFER struct buffer path = buffer_with_limit(CONFIG_BYTES_MAX);
    struct url url;
    const char *problem = url_parse_base(slice_of_string(backend->url), &url, &path);
    if (problem || !url.has_scheme)
        return refuse(reader, array, "a backend's `url` %s",
                      problem ?: "must start with https:// or http://");
    const struct toml_node *auth = table_get(array->children, "auth");
    if (auth && !url.uses_tls)
        return refuse(reader, auth,
                      "an http:// backend takes no `auth`, which would go in the clear");
    return (auth ? read_secret(reader, auth, true, &backend->auth) : 0)
               ?: read_signing_scope(reader, auth, backend);
}

static int check_rerouting(const struct reader *reader, const struct toml_node *table,
                           const struct route *route)
{
    const struct destination *only = route->destinations;
    if (route->destination_count > 1 || only->subdomains || only->path_match != PATH_MATCH_ANY)
        return refuse(reader, table, "with a backend, `destinations` must be one exact host");
    if (route->secret.source > SECRET_ENV || table_get(table, "second_secret") ||
        table_get(table_get(table, "secret"), "inject"))
        return refuse(reader, table,
                      "with a backend, `secret` only gives the workload a placeholder, "
                      "so it must be env:// with no `inject`; the backend's own is `auth`");
    return 0;
}

/* Compares `secret`, the newest, with all before it. */
static int check_placeholder(const struct reader *reader, const struct toml_node *node,
                             const struct route *route, const struct secret_binding *secret)
{
    for (const struct route *other = reader->config->routes; other <= route; other++) {
        const struct secret_binding *both[] = { &other->secret, &other->second_secret };
        for (size_t i = 0; *secret->variable && i < ARRAY_LEN(both); i++) {
            if (!text_equal(secret->variable, both[i]->variable ?: ""))
                continue;
            bool is_same =
                secrets_share_source(secret, both[i]) && text_equal(secret->field, both[i]->field);
            if (!is_same || !text_equal(secret->phantom_prefix, both[i]->phantom_prefix))
                return refuse(reader, node,
                              "%s holds one placeholder, but `[%s.%s]` gives it another %s",
                              secret->variable, family(other), other->name,
                              is_same ? "`secret.phantom_prefix`" : "secret");
        }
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
    int r = read_secret(reader, table, false, second);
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
    *route = (struct route){ .name = table->key, .is_mcp = is_mcp };
    const struct toml_node *secret = table_get(table, "secret"),
                           *backends = table_get(table, "backends");
    int r = backends ? read_backend(reader, backends, &route->backend) : 0;
    if (r == 0)
        r = read_destinations(reader, table_get(table, "destinations"), route);
    if (r == 0 && secret)
        r = read_secret(reader, secret, false, &route->secret)
                ?: check_placeholder(reader, secret, route, &route->secret);
    const struct toml_node *second = table_get(table, "second_secret");
    if (r == 0 && second)
        r = read_second_secret(reader, second, route);
    return r == 0 && route->backend.url ? check_rerouting(reader, table, route) : r;
}

int read_http_server(const struct reader *reader, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "type", TOML_STRING, true },
        { "destinations", TOML_ARRAY, true },
        { "secret", TOML_TABLE, false },
        { "backends", TOML_OTHER, false },
        { 0 },
    };
    return reader_check_keys(reader, table, rules) ?: read_route(reader, table, true);
}

int read_egress(const struct reader *outer, const struct toml_node *table)
{
    static const struct key_rule rules[] = {
        { "destinations", TOML_ARRAY, true },   { "protocol", TOML_STRING, false },
        { "second_secret", TOML_TABLE, false }, { "secret", TOML_TABLE, false },
        { "backends", TOML_OTHER, false },      { 0 },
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
    if (r == 0 && !table_get(table, "secret") &&
        !outer->config->routes[outer->config->route_count - 1].backend.url)
        return refuse(&reader, table,
                      "it has no `secret` or backend, so it declares only a destination, which "
                      "policy already decides");
    return r;
}

int read_gateway(const struct reader *reader, const struct toml_node *table)
{
    static const struct key_rule rules[] = { { "upgrade_http", TOML_ARRAY, false }, { 0 } };
    int r = reader_check_keys(reader, table, rules);
    const struct toml_node *hosts = table_get(table, "upgrade_http");
    r = reader_check_count(reader, hosts, CONFIG_DESTINATIONS_MAX, "hosts") ?: r;
    for (size_t i = 0; r == 0 && hosts && i < hosts->count; i++) {
        const char *host = hosts->children[i].string;
        struct authority authority;
        if (strpbrk(host, ":/*") || authority_read(slice_of_string(host), HTTP_PORT, &authority) ||
            address_parse(authority.host, &(struct ip_address){ 0 }))
            return refuse(reader, &hosts->children[i],
                          "`upgrade_http` entry \"%.256s\" must be a "
                          "host's name alone, and not an address",
                          host);
        strings_add(&reader->config->upgraded_hosts, authority.host);
    }
    return r;
}
