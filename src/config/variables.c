#include "config/variables.h"

#include <fnmatch.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/wire/launcher.h"

/* In these lists a final `*` stands for any ending. */
static const char *const loader_hooks[] = { "LD_*", "DYLD_*", NULL };
static const char *const hooks[] = {
    "PYTHON*",   "NODE_OPTIONS",      "BASH_ENV",      "ENV",
    "RUBYOPT",   "PERL5LIB",          "PERL5OPT",      "GEM_PATH",
    "CLASSPATH", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS", NULL,
};
static const char *const proxies[] = { "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy",
                                       NULL };
static const char *const proxy_exceptions[] = { "NO_PROXY", "no_proxy", NULL };
static const char *const certificates[] = {
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "AWS_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    NULL,
};
/* These outrank a file's own setting, such as npm's `cafile`, which would leave the run's CA out.
 */
static const char *const certificate_overrides[] = {
    "npm_config_cafile", "PIP_CERT", "CARGO_HTTP_CAINFO", "CURL_CA_BUNDLE", "DENO_CERT",
    "CONDA_SSL_VERIFY",  NULL,
};
static const char *const others[] = { "OTEL_EXPORTER_OTLP_*", "PWD", "USER", NULL };

static bool is_among(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++) {
        size_t len = strcspn(*patterns, "*");
        if (strncmp(name, *patterns, len) == 0 &&
            ((*patterns)[len] == '*' || name[len] == '\0' || name[len] == '='))
            return true;
    }
    return false;
}

bool variable_is_loader_hook(const char *name)
{
    return is_among(name, loader_hooks);
}

bool variable_is_hook(const char *name)
{
    return is_among(name, loader_hooks) || is_among(name, hooks);
}

bool variable_is_of_gateway(const char *name)
{
    return is_among(name, proxies) || is_among(name, proxy_exceptions) ||
           is_among(name, certificates) ||
           is_among(name, (const char *const[]){ "NODE_USE_ENV_PROXY", NULL });
}

bool variable_is_set_by_box(const char *name)
{
    return variable_is_of_gateway(name) || is_among(name, others);
}

bool variable_is_reserved(const char *name)
{
    return variable_is_hook(name) || variable_is_set_by_box(name) ||
           text_is_one_of(name, "HOME PATH");
}

bool variable_can_be_inherited(const char *name)
{
    /* glibc's loader and iconv read the last two, though `env` may set them. */
    static const char *const withheld[] = { "PATH", "GCONV_PATH", "GLIBC_TUNABLES", NULL };
    return !variable_is_hook(name) && !variable_is_set_by_box(name) && !is_among(name, withheld);
}

bool variable_name_is_valid(const char *name)
{
    static const char allowed[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_";
    return name[0] > '9' && name[strspn(name, allowed)] == '\0';
}

static void assign_each(struct strings *list, const char *const *names, const char *value)
{
    for (; *names; names++)
        strings_assign(list, *names, value);
}

void variables_add_gateway(struct strings *list, const char *proxy_url, const char *certificate)
{
    assign_each(list, proxies, proxy_url);
    /* Not `[::1]` as well: httpx would take that for a host with a bad port. */
    assign_each(list, proxy_exceptions, "127.0.0.1,localhost,::1,0.0.0.0," BOX_HOST_NAME);
    assign_each(list, certificates, certificate);
}

void variables_add_certificate_overrides(struct strings *list, const char *certificate)
{
    assign_each(list, certificate_overrides, certificate);
}

void variables_add_receiver(struct strings *list, unsigned port)
{
    AUTO_FREE char *endpoint = string_format("http://127.0.0.1:%u", port);
    AUTO_FREE char *traces = string_format("%s/v1/traces", endpoint);
    strings_assign(list, "OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    strings_assign(list, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", traces);
    strings_assign(list, "OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf");
}

bool variable_matches_any(const struct strings *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    return false;
}
