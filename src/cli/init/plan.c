#include "cli/init/plan.h"

#include "config/destination.h"
#include "lib/base/text.h"
#include "lib/url/url.h"

void plan_done(struct plan *plan)
{
    char *texts[] = { plan->name, plan->directory, plan->config_file, plan->box_dir,
                      plan->agent_home };
    struct strings *lists[] = {
        &plan->command,     &plan->env,        &plan->read,  &plan->exec,
        &plan->search_path, &plan->toolchains, &plan->files, &plan->trusted_search_path,
        &plan->copies,      &plan->warnings,
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        free(texts[i]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        strings_done(lists[i]);
    for (size_t i = 0; i < plan->model_count; i++) {
        endpoint_done(&plan->models[i].endpoint);
        free(plan->models[i].aws_profile);
    }
    for (size_t i = 0; i < plan->registry_count; i++)
        endpoint_done(&plan->registries[i]);
    free(plan->models);
    free(plan->registries);
    protection_done(&plan->protection);
    preset_done(&plan->agent);
}

bool plan_can_be_steered(const struct plan *plan, const char *path)
{
    const char *repository = plan->protection.outer_directory;
    return leads_through(path, plan->project->top) || leads_through(path, plan->agent_home) ||
           (repository && leads_through(path, repository));
}

int endpoint_parse(struct endpoint *endpoint, const char *origin, const char *text,
                   struct error *err)
{
    struct slice trimmed = slice_trim(slice_of_string(text));
    while (trimmed.len > 0 && trimmed.ptr[trimmed.len - 1] == '/')
        trimmed.len--;
    AUTO_FREE char *url = slice_copy(trimmed);
    bool uses_tls = strncasecmp(url, "https://", strlen("https://")) == 0;
    const char *scheme = uses_tls ? "https://" : "http://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0)
        return error_set(err, -EINVAL, "%s must start with https:// or http://", origin);
    const char *address = &url[strlen(scheme)];
    if (memchr(address, '@', strcspn(address, "/")))
        return error_set(err, -EINVAL, "%s cannot hold a user name or password", origin);

    /* A preset may put the URL between quotes. */
    AUTO(destination_done) struct destination parts = { 0 };
    if (strpbrk(address, "*?#\"'\\") || destination_parse(address, &parts, err) < 0)
        return error_set(err, -EINVAL, "%s must be a base URL, such as https://host:8443/path",
                         origin);
    *endpoint = (struct endpoint){
        .url = string_format("%s%s", scheme, address),
        .port = parts.port ?: (uses_tls ? HTTPS_PORT : HTTP_PORT),
        .uses_tls = uses_tls,
        .is_local = text_equal(parts.host, "localhost") || text_equal(parts.host, "127.0.0.1"),
    };
    endpoint->host = take_ptr(&parts.host);
    endpoint->path = take_ptr(&parts.path);
    return 0;
}

void endpoint_done(struct endpoint *endpoint)
{
    free(endpoint->url);
    free(endpoint->host);
    free(endpoint->path);
}
