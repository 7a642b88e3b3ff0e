#include "lib/wire/loopback.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/random.h"

#define NAME_START "box-tcp,"

enum {
    FREE_PORT_FIRST = 32768, /* the kernel's usual range */
    FREE_PORT_COUNT = 28232,
    UNIQUE_SIZE = 13,
};

/* The kinds of entry that a port can have. */
#define KINDS_FOR_V4 "4*"
#define KINDS_FOR_V6 "6*"

union loopback_address loopback_address_of(sa_family_t family, uint16_t port)
{
    union loopback_address address = { .v6 = { .sin6_family = family, .sin6_port = htons(port) } };
    if (family == AF_INET)
        address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else
        address.v6.sin6_addr = in6addr_loopback;
    return address;
}

bool loopback_is_wildcard(const union loopback_address *address)
{
    return address->any.sa_family == AF_INET ? address->v4.sin_addr.s_addr == htonl(INADDR_ANY)
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

static uint16_t next_free_port(void)
{
    static atomic_uint count;
    return (uint16_t)(FREE_PORT_FIRST + count++ % FREE_PORT_COUNT);
}

static char *spell(const union loopback_address *address)
{
    char host[INET6_ADDRSTRLEN] = "";
    bool is_v4 = address->any.sa_family == AF_INET;
    inet_ntop(address->any.sa_family,
              is_v4 ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr, host,
              sizeof(host));
    return string_format(NAME_START "%u,%s,", ntohs(address->v4.sin_port), host);
}

bool loopback_parse_name(const struct sockaddr_un *name, union loopback_address *ret)
{
    char text[sizeof(name->sun_path)] = "", port[6], host[INET6_ADDRSTRLEN];
    memcpy(text, &name->sun_path[1], sizeof(text) - 1);
    const char *start = strstr(text, NAME_START);
    if (!start || sscanf(start, NAME_START "%5[0-9],%45[^,]", port, host) != 2)
        return false;
    bool is_v4 = !strchr(host, ':');
    *ret = loopback_address_of(is_v4 ? AF_INET : AF_INET6, (uint16_t)strtoul(port, NULL, 10));
    return inet_pton(ret->any.sa_family, host,
                     is_v4 ? (void *)&ret->v4.sin_addr : &ret->v6.sin6_addr) == 1;
}

bool loopback_is_disguise(int socket)
{
    struct sockaddr_un name = { 0 };
    union loopback_address address;
    getsockname(socket, (struct sockaddr *)&name, &(socklen_t){ sizeof(name) });
    return name.sun_family == AF_UNIX && loopback_parse_name(&name, &address);
}

int loopback_connect_entry(int network, int socket, const char *entry)
{
    AUTO_CLOSE int file = or_errno(openat(network, entry, O_PATH | O_CLOEXEC));
    if (file < 0)
        return file == -ENOENT ? -ECONNREFUSED : file;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    return or_errno(connect(socket, (struct sockaddr *)&address, sizeof(address)));
}

/* A live socket of another type gives EPROTOTYPE, and never hears of the attempt. */
static bool is_free(int network, const char *entry)
{
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && loopback_connect_entry(network, probe, entry) == -ECONNREFUSED;
}

int loopback_bind_entry(int network, int socket, const char *name, const char *entry)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char unique[UNIQUE_SIZE];
    random_hex(unique, sizeof(unique));
    AUTO_FREE char *draft = string_format("%s%s", name, unique);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", network, draft);

    pthread_mutex_lock(&lock);
    int r = is_free(network, entry)
                ? or_errno(bind(socket, (struct sockaddr *)&address, sizeof(address)))
                : -EADDRINUSE;
    if (r == 0)
        r = or_errno(renameat(network, draft, network, entry));
    pthread_mutex_unlock(&lock);
    return r;
}

static char *entry_for(char kind, uint16_t port)
{
    return string_format("%c%u", kind, port);
}

static int bind_port(int network, int socket, const union loopback_address *address)
{
    bool is_v4 = address->any.sa_family == AF_INET || IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr);
    const char *kind = is_v4 ? "4" : loopback_is_wildcard(address) ? "*" : "6";
    AUTO_FREE char *name = spell(address), *entry = entry_for(*kind, ntohs(address->v4.sin_port));
    return loopback_bind_entry(network, socket, name, entry);
}

int loopback_bind(int network, int socket, union loopback_address address)
{
    if (address.v4.sin_port != 0)
        return bind_port(network, socket, &address);
    int r = -EADDRINUSE;
    for (int i = 0; i < FREE_PORT_COUNT && r == -EADDRINUSE; i++) {
        address.v4.sin_port = htons(next_free_port());
        if (!loopback_is_taken(network, ntohs(address.v4.sin_port)))
            r = bind_port(network, socket, &address);
    }
    return r;
}

/* An abstract name leaves no file behind. It fails, harmlessly, for a socket that has a name. */
void loopback_name_client(int socket, sa_family_t family)
{
    union loopback_address own = loopback_address_of(family, next_free_port());
    char unique[UNIQUE_SIZE];
    random_hex(unique, sizeof(unique));
    AUTO_FREE char *name = spell(&own);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(&address.sun_path[1], sizeof(address.sun_path) - 1, "%s%s", name, unique);
    int ignored = bind(socket, (struct sockaddr *)&address, sizeof(address));
    (void)ignored;
}

int loopback_connect(int network, int socket, sa_family_t family, uint16_t port)
{
    int r = -ECONNREFUSED;
    for (const char *kind = family == AF_INET ? KINDS_FOR_V4 : KINDS_FOR_V6;
         *kind && r == -ECONNREFUSED; kind++) {
        AUTO_FREE char *entry = entry_for(*kind, port);
        r = loopback_connect_entry(network, socket, entry);
    }
    return r;
}

int loopback_list(int network, sa_family_t family, struct buffer *table)
{
    DIR *entries = fdopendir(openat(network, ".", O_RDONLY | O_CLOEXEC));
    if (!entries)
        return or_errno(-1);
    const char *zeros = family == AF_INET ? "" : "000000000000000000000000";
    buffer_append_string(table, "  sl  local_address rem_address st\n");
    for (const struct dirent *entry; (entry = readdir(entries));) {
        char kind = entry->d_name[0];
        if (!strchr(family == AF_INET ? "4" : KINDS_FOR_V6, kind) ||
            is_free(network, entry->d_name))
            continue;
        uint32_t last_word = htonl(kind == '4' ? INADDR_LOOPBACK : kind == '6');
        buffer_printf(table, "   0: %s%08X:%04lX %s00000000:0000 %02X 0:0 00:0 0 %u 0 0 1 0\n",
                      zeros, last_word, strtoul(&entry->d_name[1], NULL, 10), zeros, TCP_LISTEN,
                      getuid());
    }
    return closedir(entries);
}

bool loopback_is_taken(int network, uint16_t port)
{
    for (const char *kind = "46*"; *kind; kind++) {
        AUTO_FREE char *entry = entry_for(*kind, port);
        if (!is_free(network, entry))
            return true;
    }
    return false;
}
