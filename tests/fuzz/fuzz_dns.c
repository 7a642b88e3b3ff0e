/* A datagram for the box's name server. An answer fits a datagram, repeats the question, and gives
 * an address only for a name that a URL could hold. */
#include "fuzz.h"
#include "gateway/network/dns.h"

void fuzz(struct slice input)
{
    struct dns_query query, of_answer;
    if (!dns_query_parse(input, &query))
        return;
    REQUIRE(strnlen(query.name, sizeof(query.name)) <= HOST_MAX);
    if (query.code == DNS_NO_ERROR) {
        REQUIRE(query.name[0] && !strstr(query.name, ".."));
        REQUIRE(!query.name[strspn(query.name, "abcdefghijklmnopqrstuvwxyz0123456789-_.")]);
        REQUIRE(query.question.len == strlen(query.name) + 6);
    }
    AUTO_BUFFER struct buffer answer = buffer_with_limit(DNS_MESSAGE_MAX);
    dns_append_answer(&answer, &query, query.code, query.code ? NULL : &(struct in_addr){ 1 });
    REQUIRE(!answer.overflowed && memcmp(answer.data, input.ptr, 2) == 0);
    REQUIRE(query.question.len == 0 ||
            memcmp(answer.data + query.header.len, query.question.ptr, query.question.len) == 0);
    /* Or two servers could answer each other for ever. */
    REQUIRE(!dns_query_parse(buffer_slice(&answer), &of_answer));
}
