#include "lib/url/url.h"

#include <arpa/inet.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/url/percent.h"

static const char *parse_name(struct slice name, char ret[static HOST_MAX + 1])
{
    while (name.len > 0 && name.ptr[name.len - 1] == '.')
        name.len--;
    if (name.len == 0)
        return "names no host";
    if (name.len > HOST_MAX)
        return "has a host longer than 253 bytes";
    for (size_t i = 0; i < name.len; i++)
        ret[i] = (char)tolower(name.ptr[i]);
    ret[name.len] = '\0';
    if (strspn(ret, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != name.len)
        return "has a host with a character outside a-z 0-9 . - _";
    return NULL;
}

static const char *parse_ipv6(struct slice literal, char ret[static HOST_MAX + 1])
{
    AUTO_FREE char *text = slice_copy(literal);
    struct in6_addr address;
    if (strlen(text) != literal.len || inet_pton(AF_INET6, text, &address) != 1)
        return "has no IPv6 address in its brackets";
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, &address.s6_addr32[3], ret, HOST_MAX + 1);
    else
        inet_ntop(AF_INET6, &address, ret, HOST_MAX + 1);
    return NULL;
}

static bool parse_port(struct slice digits, uint16_t *ret)
{
    unsigned port = 0;
    for (size_t i = 0; i < digits.len; i++) {
        port = port * 10 + (unsigned)(digits.ptr[i] - '0');
        if (!isdigit(digits.ptr[i]) || port > UINT16_MAX)
            return false;
    }
    *ret = (uint16_t)port;
    return port > 0;
}

const char *authority_read(struct slice text, uint16_t default_port, struct authority *ret)
{
    struct slice host;
    bool is_ipv6 = slice_skip_prefix(&text, "[");
    if (!is_ipv6)
        host = slice_take_before_any(&text, ":");
    else if (!slice_take_until(&text, ']', &host))
        return "has no closing `]`";
    const char *problem = is_ipv6 ? parse_ipv6(host, ret->host) : parse_name(host, ret->host);
    ret->port = default_port;
    if (problem || text.len == 0)
        return problem;
    if (!slice_skip_prefix(&text, ":"))
        return "has text after its address";
    return parse_port(text, &ret->port) ? NULL : "needs a port from 1 to 65535";
}

bool authority_parse(struct slice text, uint16_t default_port, struct authority *ret)
{
    return !authority_read(text, default_port, ret) && ret->port > 0;
}

bool authority_equal(const struct authority *a, const struct authority *b)
{
    return a->port == b->port && text_equal(a->host, b->host);
}

char *authority_format(const struct authority *authority, uint16_t default_port)
{
    bool is_ipv6 = strchr(authority->host, ':');
    const char *open = is_ipv6 ? "[" : "", *close = is_ipv6 ? "]" : "";
    if (authority->port == default_port)
        return string_format("%s%s%s", open, authority->host, close);
    return string_format("%s%s%s:%u", open, authority->host, close, authority->port);
}

const char *url_parse(struct slice text, struct url *ret)
{
    struct slice rest = text, scheme = slice_take_before_any(&rest, ":/?#");
    *ret = (struct url){ .has_scheme = slice_skip_prefix(&rest, "://") };
    if (ret->has_scheme) {
        ret->uses_tls = slice_is_in_any_case(scheme, "https");
        if (!ret->uses_tls && !slice_is_in_any_case(scheme, "http"))
            return "must be an http or https URL";
        text = rest;
    }
    ret->after_scheme = text;
    struct slice authority = slice_take_before_any(&text, "/?#");
    ret->rest = text;
    const uint8_t *at = memrchr(authority.ptr, '@', authority.len);
    ret->has_user = at && slice_take(&authority, (size_t)(at - authority.ptr), &ret->user) &&
                    slice_skip_prefix(&authority, "@");
    return authority_read(authority, ret->uses_tls ? HTTPS_PORT : HTTP_PORT, &ret->authority);
}

const char *url_parse_base(struct slice text, struct url *ret, struct buffer *path)
{
    while (text.len > 0 && text.ptr[text.len - 1] == '/')
        text.len--;
    const char *problem = url_parse(text, ret);
    if (ret->has_user)
        return "cannot hold a user name or password";
    if (problem && ret->after_scheme.len == 0)
        return problem;
    if (problem || memchr(ret->rest.ptr, '*', ret->rest.len) || url_read_path(ret->rest, path))
        return "must be a base URL, such as https://host:8443/path";
    return NULL;
}

const char *url_read_path(struct slice text, struct buffer *path)
{
    for (size_t i = 0; i < text.len; i++)
        if (!isgraph(text.ptr[i]) || text.ptr[i] == '?' || text.ptr[i] == '#')
            return "has a query, a fragment or an unescaped character in its path";
    if (!percent_normalise(text, path))
        return "has a malformed escape in its path";
    AUTO_FREE char *closed = string_format("%s/", buffer_string(path));
    return strstr(closed, "/./") || strstr(closed, "/../") ? "has a `.` or `..` segment in its path"
                                                           : NULL;
}
