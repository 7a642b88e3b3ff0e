/* A client's first bytes. Their kind does not depend on how they were split, a well-formed request
 * is always HTTP, and a WebSocket's handshake is never its own acceptance. */
#include "fuzz.h"
#include "gateway/network/greeting.h"
#include "gateway/proxy/http_body.h"
#include "gateway/proxy/websocket.h"

enum {
    SPLITS_MAX = 512
};

static void check_handshake(const struct http_head *request, struct slice rest)
{
    struct http_body body;
    REQUIRE(http_request_body(request, &body) || body.is_complete);
    REQUIRE(websocket_check_reply(request, request) ||
            http_head_count(request, "Sec-WebSocket-Accept") == 1);
    AUTO_HTTP_HEAD struct http_head reply = { 0 };
    if (!http_reply_parse(rest, &reply) && !websocket_check_reply(request, &reply))
        REQUIRE(strlen(http_head_single(&reply, "Sec-WebSocket-Accept")) == 28);
}

void fuzz(struct slice input)
{
    enum greeting whole = greeting_classify(input);
    for (size_t len = 0; len < input.len && len < SPLITS_MAX; len++) {
        enum greeting part = greeting_classify(slice_of(input.ptr, len));
        REQUIRE(part == GREETING_INCOMPLETE || part == whole);
    }
    size_t scanned = 0;
    int len = http_head_measure(input, &scanned);
    struct slice text;
    AUTO_HTTP_HEAD struct http_head request = { 0 };
    if (len <= 0 || !slice_take(&input, (size_t)len, &text) || http_request_parse(text, &request))
        return;
    REQUIRE(whole == GREETING_HTTP);
    if (!websocket_check_request(&request))
        check_handshake(&request, input);
}
