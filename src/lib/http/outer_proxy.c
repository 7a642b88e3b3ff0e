#include "lib/http/outer_proxy.h"

#include <arpa/inet.h>
#include <errno.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/percent.h"

void outer_proxy_done(struct outer_proxy *proxy)
{
    free(proxy->credentials);
    *proxy = (struct outer_proxy){ 0 };
}

int outer_proxy_parse(const char *url, struct outer_proxy *proxy, struct error *err)
{
    struct url parts;
    const char *problem = url_parse(slice_trim(slice_of_string(url)), &parts);
    if (parts.uses_tls || (parts.has_scheme && parts.after_scheme.len == 0))
        return error_set(err, -ENOTSUP, "only an http:// proxy is supported");
    if (problem || (parts.rest.len > 0 && !slice_is(parts.rest, "/")))
        return error_set(err, -EINVAL, "not of the form http://[user:password@]host[:port]");
    proxy->authority = parts.authority;
    if (parts.has_user) {
        struct buffer credentials = buffer_with_limit(parts.user.len + 1);
        percent_decode(&credentials, parts.user, false);
        if (!memchr(parts.user.ptr, ':', parts.user.len))
            buffer_append_byte(&credentials, ':');
        proxy->credentials = buffer_take_string(&credentials);
    }
    return 0;
}

static bool network_holds(const char *entry, const char *host)
{
    int family = strchr(host, ':') ? AF_INET6 : AF_INET;
    unsigned long all_bits = family == AF_INET6 ? 128 : 32;
    const char *slash = strchrnul(entry, '/');
    AUTO_FREE char *network_text = string_copy_n(entry, (size_t)(slash - entry));
    char *end = NULL;
    unsigned long bits = *slash ? strtoul(slash + 1, &end, 10) : all_bits;
    uint8_t network[16], address[16];
    if ((end && (*end || end == slash + 1)) || bits > all_bits ||
        inet_pton(family, network_text, network) != 1 || inet_pton(family, host, address) != 1)
        return false;
    for (size_t bit = 0; bit < bits; bit++)
        if ((network[bit / 8] ^ address[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

static bool domain_holds(const char *entry, const struct authority *destination)
{
    struct slice text = slice_of_string(entry);
    if (!slice_skip_prefix(&text, "*."))
        slice_skip_prefix(&text, ".");
    struct authority domain;
    if (!authority_parse(text, destination->port, &domain) || domain.port != destination->port)
        return false;
    const char *host = destination->host;
    if (strspn(host, "0123456789.") == strlen(host))
        return text_equal(host, domain.host);
    while (host && !text_equal(host, domain.host))
        if ((host = strchr(host, '.')))
            host++;
    return host;
}

bool outer_proxy_is_bypassed(const char *list, const struct authority *destination)
{
    AUTO_FREE char *entries = string_copy(list);
    char *rest = entries;
    for (const char *entry; (entry = strsep(&rest, ", \t\r\n"));)
        if (text_equal(entry, "*") || network_holds(entry, destination->host) ||
            domain_holds(entry, destination))
            return true;
    return false;
}
