#include "lib/url/host.h"

#include <arpa/inet.h>

#include "lib/base/memory.h"

const char *host_parse_name(struct slice name, char ret[static HOST_MAX + 1])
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

const char *host_parse_ipv6(struct slice literal, char ret[static HOST_MAX + 1])
{
    AUTO_FREE char *text = string_copy_n((const char *)literal.ptr, literal.len);
    struct in6_addr address;
    if (strlen(text) != literal.len || inet_pton(AF_INET6, text, &address) != 1)
        return "has no IPv6 address in its brackets";
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, &address.s6_addr32[3], ret, HOST_MAX + 1);
    else
        inet_ntop(AF_INET6, &address, ret, HOST_MAX + 1);
    return NULL;
}
