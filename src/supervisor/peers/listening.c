#include "supervisor/peers/listening.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/memory.h"

/* The table does not tell whether an IPv6 socket takes IPv4 too. Most do. */
static unsigned families_of(const char *hex)
{
    struct in6_addr address = { 0 };
    size_t words = strlen(hex) / 8;
    for (size_t i = 0; i < words; i++) {
        char word[9] = "";
        memcpy(word, &hex[8 * i], 8);
        address.s6_addr32[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
    }
    uint32_t v4 = ntohl(address.s6_addr32[3]);
    if (words == 1 || IN6_IS_ADDR_V4MAPPED(&address))
        return v4 == INADDR_ANY || v4 == INADDR_LOOPBACK ? LOOPBACK_V4 : 0;
    if (IN6_IS_ADDR_UNSPECIFIED(&address))
        return LOOPBACK_V4 | LOOPBACK_V6;
    return IN6_IS_ADDR_LOOPBACK(&address) ? LOOPBACK_V6 : 0;
}

/* Listeners come first (Documentation/networking/proc_net_tcp.rst), and the rest may be many. */
static unsigned search_table(pid_t process, const char *name, uint16_t port)
{
    AUTO_FREE char *path = string_format("/proc/%d/net/%s", process, name);
    FILE *table = fopen(path, "re");
    unsigned families = 0;
    char line[256], address[33], own_port[5], state[3];
    while (table && fgets(line, sizeof(line), table)) {
        if (sscanf(line, "%*s %32[0-9A-F]:%4s %*s %2s", address, own_port, state) != 3)
            continue;
        if (strtol(state, NULL, 16) != TCP_LISTEN)
            break;
        if (strtol(own_port, NULL, 16) == port)
            families |= families_of(address);
    }
    if (table)
        fclose(table);
    return families;
}

unsigned listening_families(pid_t process, uint16_t port)
{
    return search_table(process, "tcp", port) | search_table(process, "tcp6", port);
}
