#include "gateway/proxy/mcp_message.h"

#include "gateway/proxy/refuse.h"
#include "lib/base/base64.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/wire/mcp.h"

/* Servers honour a charset, and in UTF-7 the same bytes would spell another message. */
static bool claims_other_charset(const struct http_head *head)
{
    const char *rest = http_head_single(head, "Content-Type");
    if (!rest)
        return http_head_count(head, "Content-Type") > 1;
    while ((rest = strcasestr(rest, "charset"))) {
        rest += strlen("charset");
        struct slice value = slice_trim(slice_of(rest, strcspn(rest, ";")));
        if (!slice_is_in_any_case(value, "=utf-8") && !slice_is_in_any_case(value, "=\"utf-8\""))
            return true;
    }
    return false;
}

/* MCP's revision of 2026-07-28 wraps in Base64 whatever a header could not carry as it is. */
static void set_mirror(struct http_head *head, const char *name, const char *value)
{
    struct slice text = slice_of_string(value);
    bool is_plain = slice_trim(text).len == text.len && !text_starts_with(value, "=?base64?");
    for (size_t i = 0; i < text.len; i++)
        is_plain &= text.ptr[i] >= ' ' && text.ptr[i] <= '~';
    AUTO_FREE char *encoded = base64_encode(text);
    AUTO_FREE char *wrapped = string_format("=?base64?%s?=", encoded);
    if (text.len > 0)
        http_head_set(head, name, is_plain ? value : wrapped);
    else
        http_head_remove(head, name);
}

/* Servers route by these headers, so they must say what was decided. */
static void mirror_message(struct http_head *head, const struct mcp_headers *headers)
{
    if (http_head_count(head, "Mcp-Method") + http_head_count(head, "Mcp-Name") > 0) {
        set_mirror(head, "Mcp-Method", headers->method);
        set_mirror(head, "Mcp-Name", headers->name);
    }
    if (*headers->version)
        set_mirror(head, "MCP-Protocol-Version", headers->version);
}

static int replace_body(struct proxy_request *request)
{
    struct gateway_verdict *verdict = &request->received.verdict;
    spool_done(&request->spool);
    int r = spool_append(&request->spool, verdict->text);
    request->traffic.body_bytes = (int64_t)verdict->text.len;
    if (r == 0 && request->credential && credential_signs(request->credential) &&
        !sigv4_set_body(&request->signature, verdict->text))
        r = -EIO;
    /* The supervisor's answer is as large as the message, and the exchange may last for hours. */
    verdict->traceparent = http_head_keep(&request->head, slice_of_string(verdict->traceparent));
    verdict->text = slice_of("", 0);
    message_done(&request->received.message);
    return r;
}

bool mcp_message_decide(struct proxy_request *request)
{
    if (http_head_count(&request->head, "Content-Encoding") > 0)
        return refuse_by_check(request, MCP_REFUSED, "the MCP message is compressed");
    if (claims_other_charset(&request->head))
        return refuse_by_check(request, MCP_REFUSED, "the MCP message is not UTF-8");

    const struct gateway_verdict *verdict = &request->received.verdict;
    spool_begin_loading(&request->spool);
    struct buffer body = buffer_with_limit(MCP_MESSAGE_MAX);
    int r;
    while ((r = spool_read(&request->spool, body.len, MCP_MESSAGE_MAX, &body)) > 0)
        ;
    bool is_permitted =
        r == 0 && ask_request(&request->traffic, http_head_single(&request->head, "Mcp-Session-Id"),
                              buffer_slice(&body), verdict->mcp_watch, &request->received);
    buffer_done(&body);
    spool_end_loading(&request->spool);

    if (is_permitted)
        mirror_message(&request->head, &verdict->mcp_headers);
    if (is_permitted && verdict->kind != GATEWAY_PASS)
        r = replace_body(request);
    if (r < 0)
        return refuse_as_unavailable(request, "cannot spool the MCP message in box_dir");
    return is_permitted || refuse_as_told(request, verdict);
}
