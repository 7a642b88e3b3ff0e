#include "gateway/proxy/websocket.h"

#include <openssl/sha.h>

#include "lib/base/base64.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define KEY_HEADER "Sec-WebSocket-Key"
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

enum {
    KEY_DIGITS = 22 /* of sixteen bytes */
};

static bool upgrades(const struct http_head *head)
{
    return !head->is_1_0 && http_head_lists(head, "Connection", "upgrade") &&
           strcasecmp(http_head_single(head, "Upgrade") ?: "", "websocket") == 0;
}

const char *websocket_check_request(const struct http_head *request)
{
    const char *key = http_head_single(request, KEY_HEADER) ?: "";
    if (!text_equal(request->method, "GET") || !upgrades(request))
        return "a WebSocket handshake is a GET of HTTP/1.1 with Connection: Upgrade";
    if (http_head_count(request, "Transfer-Encoding") > 0 ||
        !text_equal(http_head_single(request, "Content-Length") ?: "0", "0"))
        return "a WebSocket handshake has no body";
    if (strspn(key, BASE64_DIGITS) != KEY_DIGITS || !text_equal(key + KEY_DIGITS, "==") ||
        http_head_lists(request, "Connection", KEY_HEADER))
        return KEY_HEADER " is not sixteen bytes in Base64";
    if (!text_equal(http_head_single(request, "Sec-WebSocket-Version") ?: "", "13"))
        return "Sec-WebSocket-Version is not 13";
    return NULL;
}

/* Without this proof, the bytes that follow might be read as requests that nobody decided. */
const char *websocket_check_reply(const struct http_head *request, const struct http_head *reply)
{
    AUTO_FREE char *text =
        string_format("%s" KEY_SUFFIX, http_head_single(request, KEY_HEADER) ?: "");
    uint8_t digest[SHA_DIGEST_LENGTH];
    if (!upgrades(reply) || !SHA1((const uint8_t *)text, strlen(text), digest))
        return "it switches to something other than a WebSocket";
    AUTO_FREE char *expected = base64_encode(slice_of(digest, sizeof(digest)));
    return text_equal(http_head_single(reply, "Sec-WebSocket-Accept") ?: "", expected)
               ? NULL
               : "its Sec-WebSocket-Accept does not answer the key";
}

void websocket_add_upgrade(struct http_head *head)
{
    http_head_set(head, "Connection", "Upgrade");
    http_head_set(head, "Upgrade", "websocket");
}
