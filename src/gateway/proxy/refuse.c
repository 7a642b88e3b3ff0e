#include "gateway/proxy/refuse.h"

#include "gateway/proxy/exchange.h"
#include "lib/base/text.h"

#define MARKER REFUSAL_HEADER ": refused\r\n"

static bool answer(const struct proxy_request *request, const char *status, const char *headers,
                   struct slice body)
{
    exchange_answer(request->session->client,
                    &(struct own_reply){ .status = status,
                                         .headers = headers,
                                         .body = body,
                                         .omits_body = text_equal(request->head.method, "HEAD") });
    return false;
}

bool refuse_as_malformed(const struct proxy_request *request, const char *problem)
{
    exchange_reject(request->session->client, problem);
    return false;
}

bool refuse_with(const struct proxy_request *request, const char *status, const char *body)
{
    return answer(request, status, MARKER, slice_of_string(body));
}

bool refuse_as_told(const struct proxy_request *request, const struct gateway_verdict *verdict)
{
    bool is_json = verdict->kind == GATEWAY_REFUSE_AS_JSON;
    /* Agents that try a WebSocket first fall back at once on 426, and on nothing else. */
    return answer(
        request, verdict->kind == GATEWAY_REFUSE_UNNAMED ? "426 Upgrade Required" : "403 Forbidden",
        is_json ? MARKER "Content-Type: application/json\r\n" : MARKER, verdict->text);
}

bool refuse_by_check(const struct proxy_request *request, const char *body, const char *why)
{
    tell_problem(TELL_REFUSED, &request->traffic, why);
    return refuse_with(request, "403 Forbidden", body ?: why);
}

bool refuse_as_failed(const struct proxy_request *request, const char *why)
{
    return answer(request, "502 Bad Gateway", NULL, slice_of_string(why));
}

bool refuse_as_unavailable(const struct proxy_request *request, const char *why)
{
    tell_problem(TELL_FAILED, &request->traffic, why);
    return refuse_with(request, "502 Bad Gateway", "effect interceptor unavailable");
}
