#include "gateway/network/greeting.h"

#include "lib/http/head.h"

enum {
    TLS_HANDSHAKE_RECORD = 22
};

/* "GET /" also starts a request of Redis, and "PRI * " one of HTTP/2, so the whole line counts. */
enum greeting greeting_classify(struct slice input)
{
    if (input.len > 0 && input.ptr[0] == TLS_HANDSHAKE_RECORD)
        return GREETING_TLS;
    if (slice_is(input, "\r"))
        return GREETING_INCOMPLETE;
    slice_skip_prefix(&input, "\r\n");
    struct slice rest = input, method = slice_take_before_any(&rest, " "), line;
    if (input.len > 0 && (!http_is_token(method) || method.len > HTTP_METHOD_MAX))
        return GREETING_OTHER;
    /* Whoever reads the head will say that it is too large. */
    rest = slice_take_up_to(&rest, HTTP_HEAD_MAX / 2);
    if (!slice_take_until(&rest, '\n', &line))
        return rest.len == HTTP_HEAD_MAX / 2 ? GREETING_HTTP : GREETING_INCOMPLETE;
    return memmem(line.ptr, line.len, " HTTP/1.", strlen(" HTTP/1.")) ? GREETING_HTTP
                                                                      : GREETING_OTHER;
}
