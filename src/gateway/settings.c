#include "gateway/settings.h"

#include <errno.h>

#include "gateway/credentials/credsd.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/wire/gateway.h"

static struct guarded_route {
    bool is_mcp;
    struct destination *destinations;
    size_t destination_count;
    struct credential credential;
    struct rerouting backend; /* if its URL has a scheme */
} * routes;
static size_t route_count;

static struct outer_proxy https_proxy, http_proxy;
static const char *no_proxy, *credsd_socket;
static struct strings upgraded_hosts;

static int load_proxy(struct message_reader *setup, struct outer_proxy *proxy, struct error *err)
{
    const char *url = message_get_string(setup);
    return *url ? outer_proxy_parse(url, proxy, err) : 0;
}

static struct secret_place load_place(struct message_reader *setup)
{
    enum secret_placement placement = (enum secret_placement)message_get_number(setup);
    return (struct secret_place){ placement, message_get_string(setup) };
}

/* Routes that name one secret share the vault of the first, and the shortest `refresh`. */
static void load_vault(struct message_reader *setup, struct credential *credential)
{
    size_t first = (size_t)message_get_number(setup);
    struct vault *vault = credential->vault =
        first < route_count - 1 ? routes[first].credential.vault : NEW(struct vault);
    vault->source = credential->source;
    vault->name = credential->name;
    vault->route = (int64_t)first;
    const char *title = message_get_string(setup);
    vault->title = vault->title ?: title;
    vault->is_json = message_get_number(setup);
    int64_t refresh_ms = message_get_number(setup) * 1000;
    if (refresh_ms > 0 && (vault->refresh_ms == 0 || refresh_ms < vault->refresh_ms))
        vault->refresh_ms = refresh_ms;
    credential->is_renewed_on_401 = refresh_ms > 0;
    credential->vault_field = vault->fields.count;
    strings_add(&vault->fields, message_get_string(setup));
    const char *value = message_get_string(setup);
    if (credential->source == SECRET_ENV)
        strings_add(&vault->values, value);
    vault->due_ms = INT64_MAX;
    credential->is_ordinary_text = message_get_number(setup);
}

static void load_credential(struct message_reader *setup, struct credential *credential)
{
    credential->source = (enum secret_source)message_get_number(setup);
    if (credential->source == SECRET_NONE)
        return;
    credential->name = message_get_string(setup);
    credential->variable = message_get_string(setup);
    credential->placeholder = message_get_string(setup);
    credential->place = load_place(setup);
    credential->prefix = message_get_string(setup);
    credential->is_always_attached = message_get_number(setup);
    if (!credential_signs(credential))
        load_vault(setup, credential);
}

static void load_backend(struct message_reader *setup, struct guarded_route *route)
{
    struct rerouting *backend = &route->backend;
    struct slice url = slice_of_string(message_get_string(setup));
    if (url.len == 0)
        return;
    backend->prefix = buffer_with_limit(SETUP_MAX);
    backend->placeholder_place = load_place(setup);
    const char *service = message_get_string(setup), *region = message_get_string(setup);
    setup->failed |= url_parse_base(url, &backend->url, &backend->prefix) ||
                     (*service && !aws_scope_set(&route->credential.scope, service, region));
}

static int load_route(struct message_reader *setup, struct guarded_route *route, struct error *err)
{
    AUTO_FREE struct credential *second = NEW(struct credential);
    route->is_mcp = message_get_number(setup);
    load_backend(setup, route);
    load_credential(setup, &route->credential);
    load_credential(setup, second);
    if (second->source != SECRET_NONE)
        route->credential.second = take_ptr(&second);
    AUTO_STRINGS struct strings patterns = { 0 };
    message_get_strings(setup, &patterns);
    int r = 0;
    for (size_t i = 0; i < patterns.count && r >= 0; i++)
        r = destination_parse(patterns.items[i],
                              ARRAY_APPEND(route->destinations, route->destination_count), err);
    return r;
}

int settings_load(struct message_reader *setup, struct error *err)
{
    int r = load_proxy(setup, &https_proxy, err) ?: load_proxy(setup, &http_proxy, err);
    no_proxy = message_get_string(setup);
    credsd_socket = message_get_string(setup);
    message_get_strings(setup, &upgraded_hosts);
    while (r >= 0 && !setup->failed && setup->rest.len > 0)
        r = load_route(setup, ARRAY_APPEND(routes, route_count), err);
    if (r >= 0 && !message_reader_finished(setup))
        return error_set(err, -EPROTO, "box and box-gateway come from different builds");
    return r;
}

int settings_check_sources(struct error *err)
{
    int r = 0;
    for (size_t i = 0; i < route_count && r >= 0; i++) {
        const struct credential *credential = &routes[i].credential;
        bool is_token = credential->source == SECRET_CREDSD_TOKEN;
        AUTO_AWS_KEYS struct aws_keys keys = { 0 };
        if (credential->source == SECRET_AWS)
            r = credential_fetch_keys(credential, &keys, err);
        if (credential->source == SECRET_CREDSD || is_token)
            r = credsd_check(credsd_socket, credential->name, is_token, err);
        if (r >= 0 && credential->vault)
            r = vault_fill(credential->vault, err);
    }
    return r;
}

bool settings_upgrades(const char *host)
{
    return strings_contain(&upgraded_hosts, host);
}

const struct rerouting *settings_backend_for(const struct authority *destination)
{
    for (size_t i = 0; i < route_count; i++)
        if (routes[i].backend.url.has_scheme &&
            destination_matches_authority(routes[i].destinations, destination->host,
                                          destination->port))
            return &routes[i].backend;
    return NULL;
}

bool settings_is_mcp_host(const char *host)
{
    for (size_t i = 0; i < route_count; i++)
        for (size_t j = 0; routes[i].is_mcp && j < routes[i].destination_count; j++)
            if (destination_matches_host(&routes[i].destinations[j], host))
                return true;
    return false;
}

static const struct destination *find_pattern(const struct guarded_route *route,
                                              const struct authority *destination, const char *path)
{
    for (size_t i = 0; route->credential.source != SECRET_NONE && i < route->destination_count; i++)
        if (destination_matches(&route->destinations[i], destination->host, destination->port,
                                path))
            return &route->destinations[i];
    return NULL;
}

bool settings_names_host_port(const struct authority *destination, const char *path)
{
    const struct destination *pattern = NULL;
    for (size_t i = 0; i < route_count && !pattern; i++)
        pattern = find_pattern(&routes[i], destination, path);
    return pattern && pattern->port > 0 && !pattern->subdomains &&
           text_equal(pattern->host, HOST_LOOPBACK_NAME);
}

const struct credential *settings_credential_for(const struct authority *destination,
                                                 const char *path)
{
    for (size_t i = 0; i < route_count; i++)
        if (find_pattern(&routes[i], destination, path))
            return &routes[i].credential;
    return NULL;
}

const struct outer_proxy *settings_proxy_for(const struct authority *destination, bool is_tunnel)
{
    const struct outer_proxy *proxy = is_tunnel ? &https_proxy : &http_proxy;
    return proxy->authority.port > 0 && !outer_proxy_is_bypassed(no_proxy, destination) ? proxy
                                                                                        : NULL;
}
