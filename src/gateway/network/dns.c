#include "gateway/network/dns.h"

enum {
    HEADER_LEN = 12,
    LABEL_MAX = 63,
    /* The bits of the header's third byte, and then of its fourth. */
    IS_ANSWER = 0x80,
    OPERATION = 0x78,
    WANTS_RECURSION = 0x01,
    OFFERS_RECURSION = 0x80,
    TYPE_A = 1,
    TYPE_MX = 15,
    TYPE_TXT = 16,
    TYPE_SRV = 33,
    CLASS_INTERNET = 1,
    POINTER = 0xc0,
    TIME_TO_LIVE_S = 240,
};

static bool is_host_label(struct slice label)
{
    for (size_t i = 0; i < label.len; i++)
        if (!isalnum(label.ptr[i]) && label.ptr[i] != '-' && label.ptr[i] != '_')
            return false;
    return true;
}

/* A query has nothing that a compressed name could point to. */
static enum dns_code take_name(struct slice *rest, char name[HOST_MAX + 1])
{
    size_t len = 0;
    bool is_host = true;
    for (struct slice size, label; slice_take(rest, 1, &size);) {
        if (size.ptr[0] == 0)
            return is_host && len > 0 ? DNS_NO_ERROR : DNS_NO_SUCH_NAME;
        if (size.ptr[0] > LABEL_MAX || !slice_take(rest, size.ptr[0], &label) ||
            (len > 0) + label.len > HOST_MAX - len)
            break;
        is_host &= is_host_label(label);
        if (len > 0)
            name[len++] = '.';
        for (size_t i = 0; i < label.len; i++)
            name[len++] = (char)tolower(label.ptr[i]);
    }
    return DNS_MALFORMED;
}

static unsigned number_at(struct slice bytes, size_t offset)
{
    return (unsigned)bytes.ptr[offset] << 8 | bytes.ptr[offset + 1];
}

bool dns_query_parse(struct slice message, struct dns_query *ret)
{
    *ret = (struct dns_query){ .code = DNS_MALFORMED };
    if (!slice_take(&message, HEADER_LEN, &ret->header) || (ret->header.ptr[2] & IS_ANSWER))
        return false;
    if (ret->header.ptr[2] & OPERATION) {
        ret->code = DNS_NOT_IMPLEMENTED;
        return true;
    }
    struct slice rest = message, kind;
    enum dns_code code = take_name(&rest, ret->name);
    if (number_at(ret->header, 4) != 1 || code == DNS_MALFORMED || !slice_take(&rest, 4, &kind))
        return true;
    unsigned type = number_at(kind, 0);
    /* An empty answer would tell a client that the name has no such record. */
    bool is_refused = type == TYPE_MX || type == TYPE_TXT || type == TYPE_SRV;
    ret->code = is_refused ? DNS_REFUSED : code;
    ret->question = slice_of(message.ptr, message.len - rest.len);
    ret->wants_ipv4 = type == TYPE_A && number_at(kind, 2) == CLASS_INTERNET;
    return true;
}

void dns_append_answer(struct buffer *out, const struct dns_query *query, enum dns_code code,
                       const struct in_addr *address)
{
    static const uint8_t record[] = {
        POINTER, HEADER_LEN, 0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TIME_TO_LIVE_S, 0, 4,
    };
    const uint8_t *asked = query->header.ptr;
    uint8_t header[HEADER_LEN] = {
        asked[0],
        asked[1],
        IS_ANSWER | (asked[2] & (OPERATION | WANTS_RECURSION)),
        (uint8_t)(OFFERS_RECURSION | code),
        [5] = query->question.len > 0,
        [7] = address != NULL,
    };
    buffer_append(out, header, sizeof(header));
    buffer_append(out, query->question.ptr, query->question.len);
    if (address) {
        buffer_append(out, record, sizeof(record));
        buffer_append(out, address, sizeof(*address));
    }
}
