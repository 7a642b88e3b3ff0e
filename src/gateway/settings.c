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
} * routes;
static size_t route_count;

static struct outer_proxy https_proxy, http_proxy;
static const char *no_proxy;

static int load_proxy(struct message_reader *setup, struct outer_proxy *proxy, struct error *err)
{
    const char *url = message_get_string(setup);
    return *url ? outer_proxy_parse(url, proxy, err) : 0;
}

static void load_credential(struct message_reader *setup, struct credential *credential)
{
    credential->source = (enum secret_source)message_get_number(setup);
    if (credential->source == SECRET_NONE)
        return;
    credential->name = message_get_string(setup);
    credential->placement = (enum secret_placement)message_get_number(setup);
    credential->field = message_get_string(setup);
    credential->prefix = message_get_string(setup);
    credential->is_always_attached = message_get_number(setup);
    credential->placeholder = message_get_string(setup);
    credential->secret = message_get_string(setup);
    credential->is_ordinary_text = message_get_number(setup);
    credential_prepare(credential);
}

static int load_route(struct message_reader *setup, struct guarded_route *route, struct error *err)
{
    struct credential second = { 0 };
    route->is_mcp = message_get_number(setup);
    load_credential(setup, &route->credential);
    load_credential(setup, &second);
    if (second.source != SECRET_NONE)
        credential_add_second(&route->credential, &second);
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
    int r = load_proxy(setup, &https_proxy, err);
    if (r >= 0)
        r = load_proxy(setup, &http_proxy, err);
    no_proxy = message_get_string(setup);
    const char *credsd_socket = message_get_string(setup);
    while (r >= 0 && !setup->failed && setup->rest.len > 0) {
        struct guarded_route *route = ARRAY_APPEND(routes, route_count);
        route->credential.credsd_socket = credsd_socket;
        r = load_route(setup, route, err);
    }
    if (r >= 0 && !message_reader_finished(setup))
        return error_set(err, -EPROTO, "box and box-gateway come from different builds");
    return r;
}

int settings_check_sources(struct error *err)
{
    AUTO_STRINGS struct strings environments = { 0 };
    int r = 0;
    for (size_t i = 0; i < route_count && r >= 0; i++) {
        const struct credential *credential = &routes[i].credential;
        AUTO_AWS_KEYS struct aws_keys keys = { 0 };
        if (credential->source == SECRET_AWS)
            r = credential_fetch_keys(credential, &keys, err);
        if (credential->source != SECRET_CREDSD || strings_contain(&environments, credential->name))
            continue;
        if (environments.count == 0)
            r = credsd_check_health(credential->credsd_socket, err);
        if (r >= 0)
            r = credsd_check_environment(credential->credsd_socket, credential->name, err);
        strings_add(&environments, credential->name);
    }
    return r;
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
