#include "gateway/network/names.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <search.h>

#include "gateway/network/dns.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/string_list.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"

/* 198.18.0.1. No host on the Internet has an address in 198.18.0.0/15 (RFC 2544). */
#define FIRST_ADDRESS UINT32_C(0xc6120001)

enum {
    NAMES_MAX = 100000,
    QUERY_TIMEOUT_MS = 10000,
};

struct made_up_name {
    const char *text; /* first, as the key */
    uint32_t index;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_text; /* a tsearch tree */
static struct strings by_index;

static const struct made_up_name *find_or_add(const char *text)
{
    static bool has_warned;
    struct made_up_name *const *found =
        tfind(&(struct made_up_name){ .text = text }, &by_text, compare_leading_strings);
    if (found)
        return *found;
    if (by_index.count == NAMES_MAX) {
        if (!has_warned)
            log_warning("the box has looked up its limit of %d names; further ones fail",
                        NAMES_MAX);
        has_warned = true;
        return NULL;
    }
    struct made_up_name *name = NEW(struct made_up_name);
    name->index = (uint32_t)by_index.count;
    name->text = strings_add(&by_index, text);
    if (!tsearch(name, &by_text, compare_leading_strings))
        abort();
    return name;
}

static bool make_up_address(const char *text, struct in_addr *ret)
{
    AUTO_LOCK(&lock);
    const struct made_up_name *name = find_or_add(text);
    if (name)
        ret->s_addr = htonl(FIRST_ADDRESS + name->index);
    return name != NULL;
}

static const char *top_level_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* RFC 6761 reserves `invalid`, and a name that ends in a number is a mistyped address. */
static bool can_exist(const char *name)
{
    const char *last = top_level_of(name);
    return !text_equal(last, "invalid") && last[strspn(last, "0123456789")] != '\0';
}

/* Appends the answer to a DNS message, if it deserves one. */
static void names_answer(struct slice message, struct buffer *answer)
{
    struct dns_query query;
    if (!dns_query_parse(message, &query))
        return;
    enum dns_code code = query.code ?: can_exist(query.name) ? DNS_NO_ERROR : DNS_NO_SUCH_NAME;
    struct in_addr address = { htonl(INADDR_LOOPBACK) };
    if (!code && query.wants_ipv4 && !text_equal(top_level_of(query.name), "localhost") &&
        !make_up_address(query.name, &address))
        code = DNS_FAILED;
    dns_append_answer(answer, &query, code, !code && query.wants_ipv4 ? &address : NULL);
}

void names_serve(int socket)
{
    uint8_t message[DNS_MESSAGE_MAX];
    struct sockaddr_storage asker;
    socklen_t asker_len = sizeof(asker);
    ssize_t len =
        recvfrom(socket, message, sizeof(message), 0, (struct sockaddr *)&asker, &asker_len);
    AUTO_BUFFER struct buffer answer = buffer_with_limit(DNS_MESSAGE_MAX);
    if (len > 0)
        names_answer(slice_of(message, (size_t)len), &answer);
    if (answer.len > 0)
        sendto(socket, answer.data, answer.len, 0, (struct sockaddr *)&asker, asker_len);
}

static bool take_from_stream(struct stream *client, size_t len, struct slice *ret)
{
    int64_t deadline_ms = clock_monotonic_ms() + QUERY_TIMEOUT_MS;
    while (!slice_take(&client->input, len, ret))
        if (stream_read(client, deadline_ms) <= 0)
            return false;
    return true;
}

void names_serve_stream(struct stream *client, int64_t listener_id)
{
    (void)listener_id;
    for (struct slice head, message; take_from_stream(client, sizeof(uint16_t), &head);) {
        size_t len = (size_t)head.ptr[0] << 8 | head.ptr[1];
        if (len > DNS_MESSAGE_MAX || !take_from_stream(client, len, &message))
            return;
        AUTO_BUFFER struct buffer answer = buffer_with_limit(DNS_MESSAGE_MAX);
        names_answer(message, &answer);
        AUTO_BUFFER struct buffer framed = buffer_with_limit(sizeof(uint16_t) + DNS_MESSAGE_MAX);
        buffer_append(&framed, &(uint16_t){ htons((uint16_t)answer.len) }, sizeof(uint16_t));
        buffer_append(&framed, buffer_string(&answer), answer.len);
        if (answer.len == 0 || stream_write(client, buffer_slice(&framed),
                                            clock_monotonic_ms() + QUERY_TIMEOUT_MS) < 0)
            return;
    }
}

void names_restore(struct authority *destination)
{
    struct in_addr address;
    if (inet_pton(AF_INET, destination->host, &address) != 1)
        return;
    uint32_t index = ntohl(address.s_addr) - FIRST_ADDRESS;
    AUTO_LOCK(&lock);
    if (index < by_index.count)
        memcpy(destination->host, by_index.items[index], strlen(by_index.items[index]) + 1);
}
