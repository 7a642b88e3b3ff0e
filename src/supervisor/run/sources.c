#include "supervisor/run/sources.h"

#include <stdlib.h>

#include "lib/base/log.h"
#include "supervisor/peers/mcp/reader.h"

int sources_load(struct sources *sources, const char *config_file, struct error *err)
{
    int r = config_load(config_file, &sources->config, err);
    if (r < 0)
        return r;
    const struct config *config = sources->config;
    AUTO_STRINGS struct strings servers = { 0 };
    r = mcp_list_servers(config, &servers, err);
    if (r < 0)
        return r;

    struct policy_source source = { .path = config->policy.path,
                                    .text = buffer_slice(&config->policy.text),
                                    .home = config->home_as_given,
                                    .canonical_home = config->home,
                                    .mcp_servers = &servers,
                                    .resolve_path = canonicalize_file_name };
    return policy_load(&source, &sources->warnings, &sources->policy, err);
}

void sources_print_warnings(const struct sources *sources)
{
    for (size_t i = 0; i < sources->warnings.count; i++)
        log_warning("%s", sources->warnings.items[i]);
}

void sources_done(struct sources *sources)
{
    strings_done(&sources->warnings);
    policy_free(sources->policy);
    config_free(sources->config);
}
