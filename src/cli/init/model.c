/* Where the agent's model is, and which variable holds its key. */
#include <strings.h>

#include "cli/init/agents.h"
#include "config/destination.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

/* The URL may hold a password, so no refusal repeats it. */
static int read_url(struct model *model, const char *variable, const char *text, struct error *err)
{
    struct slice trimmed = slice_trim(slice_of_string(text));
    while (trimmed.len > 0 && trimmed.ptr[trimmed.len - 1] == '/')
        trimmed.len--;
    AUTO_FREE char *url = string_copy_n((const char *)trimmed.ptr, trimmed.len);
    model->uses_tls = strncasecmp(url, "https://", strlen("https://")) == 0;
    const char *scheme = model->uses_tls ? "https://" : "http://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0)
        return error_set(err, -EINVAL, "%s must start with https:// or http://", variable);
    const char *address = &url[strlen(scheme)];
    if (memchr(address, '@', strcspn(address, "/")))
        return error_set(err, -EINVAL, "%s cannot hold a user name or password", variable);

    AUTO(destination_done) struct destination parts = { 0 };
    if (strpbrk(address, "*?#") || destination_parse(address, &parts, err) < 0)
        return error_set(err, -EINVAL, "%s must be a base URL, such as https://host:8443/path",
                         variable);
    model->host = take_ptr(&parts.host);
    model->path = take_ptr(&parts.path);
    model->is_local = text_equal(model->host, "localhost") || text_equal(model->host, "127.0.0.1");
    model->port = parts.port ? parts.port : model->uses_tls ? 443 : 80;
    model->url = string_format("%s%s", scheme, address);
    return 0;
}

int plan_model(struct plan *plan, struct error *err)
{
    const struct agent_kind *kind = plan->kind;
    if (!kind->url_variable)
        return 0;
    const struct key_source *key = kind->keys;
    while (key->variable && !operator_variable(key->variable))
        key++;
    if (!key->variable)
        key = kind->keys;
    plan->model.key_variable = key->variable;
    plan->model.key_header = key->header;

    const char *url = operator_variable(kind->url_variable);
    int r = read_url(&plan->model, kind->url_variable, url ? url : kind->default_url, err);
    if (r == 0 && !plan->model.uses_tls)
        strings_add_owned(&plan->warnings,
                          string_format("%s is plain HTTP, over which Box sends no key; use https "
                                        "if the server needs %s",
                                        kind->url_variable, key->variable));
    return r;
}
