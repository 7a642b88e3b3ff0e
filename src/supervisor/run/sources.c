#include "supervisor/run/sources.h"

#include <stdlib.h>

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/url/url.h"
#include "policy/decide.h"
#include "supervisor/commands/shell_programs.h"
#include "supervisor/peers/mcp/reader.h"

static void warn_if_bypassed(struct policy *policy, const struct route *route,
                             struct strings *warnings)
{
    if (!policy_names_action(policy, ACTION_TCP_CONNECT))
        return;
    for (size_t i = 0; i < route->destination_count; i++) {
        const struct destination *to = &route->destinations[i];
        AUTO_FREE char *host = string_format("%s%s", to->subdomains ? "*." : "", to->host);
        struct request request = { ACTION_TCP_CONNECT,
                                   .net = { .host = host, .port = to->port ?: HTTPS_PORT } };
        struct decision decision;
        policy_preview(policy, &request, 0, &decision);
        if (decision.cause != CAUSE_PERMITTED)
            continue;
        strings_add_owned(warnings,
                          string_format("the policy permits plain TCP to %s:%d, which gets no "
                                        "credential and no decision from `[%s.%s]`",
                                        host, (int)request.net.port,
                                        route->is_mcp ? "mcp" : "egress", route->name));
        return;
    }
}

int sources_load_policy(const struct config *config, struct slice text, struct strings *warnings,
                        struct policy **ret, struct error *err)
{
    AUTO_STRINGS struct strings servers = { 0 }, programs = { 0 };
    shell_programs_list_names(config, &programs);
    int r = mcp_list_servers(config, &servers, err);
    if (r < 0)
        return r;

    struct policy_source source = { .path = config->policy.path,
                                    .text = text,
                                    .home = config->home_as_given,
                                    .canonical_home = config->home,
                                    .mcp_servers = &servers,
                                    .shell_programs = &programs,
                                    .resolve_path = canonicalize_file_name };
    r = policy_load(&source, warnings, ret, err);
    for (size_t i = 0; r == 0 && i < config->route_count; i++)
        warn_if_bypassed(*ret, &config->routes[i], warnings);
    return r;
}

int sources_load(struct sources *sources, const char *config_file, struct error *err)
{
    int r = config_load(config_file, &sources->config, err);
    return r < 0 ? r
                 : sources_load_policy(sources->config, buffer_slice(&sources->config->policy.text),
                                       &sources->warnings, &sources->policy, err);
}

void sources_print_warnings(const struct sources *sources)
{
    if (sources->config->only_logs)
        log_warning("the policy is in log-only mode: what it denies is recorded, and goes ahead");
    log_each(LOG_AS_WARNING, &sources->warnings);
}

void sources_done(struct sources *sources)
{
    strings_done(&sources->warnings);
    policy_free(sources->policy);
    config_free(sources->config);
}
