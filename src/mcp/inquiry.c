#include "mcp/inquiry.h"

#include <inttypes.h>

#include "lib/base/memory.h"
#include "lib/otlp/emit.h"
#include "mcp/listing.h"

#define CLIENT_INFO "{\"name\":\"strands-box\",\"version\":\"" BOX_VERSION "\"}"
/* The first revision with no handshake. */
#define STATELESS_VERSION "2026-07-28"
#define META_KEY "\"io.modelcontextprotocol/"
#define STATELESS_META                                                   \
    "{" META_KEY "protocolVersion\":\"" STATELESS_VERSION "\"," META_KEY \
    "clientCapabilities\":{}," META_KEY "clientInfo\":" CLIENT_INFO "}"

void inquiry_done(struct inquiry *inquiry)
{
    free(inquiry->version);
    free(inquiry->meta);
    free(inquiry->cursor);
    free(inquiry->handshake_refusal);
    *inquiry = (struct inquiry){ .requests_sent = inquiry->requests_sent };
}

void inquiry_begin_for_call(struct inquiry *inquiry, const struct client_frame *call)
{
    inquiry_done(inquiry);
    inquiry->step = INQUIRY_LIST;
    AUTO_JSON json_t *meta = json_copy(call->meta);
    json_object_del(meta, "progressToken");
    inquiry->meta = call->is_stateless ? json_dumps(meta, JSON_COMPACT) : NULL;
}

char *inquiry_compose(struct inquiry *inquiry, bool is_remote, int64_t connection)
{
    if (inquiry->step == INQUIRY_OVER || inquiry->awaits_reply)
        return NULL;
    if (inquiry->step == INQUIRY_CONFIRMATION) {
        inquiry->step = INQUIRY_LIST;
        return string_copy("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}");
    }
    inquiry->awaits_reply = true;
    struct buffer text = buffer_with_limit(MCP_WIRE_MAX);
    buffer_printf(&text, "{\"jsonrpc\":\"2.0\",\"id\":\"strands-box-%" PRId64 "-%d\",", connection,
                  ++inquiry->requests_sent);
    buffer_printf(&text, "\"method\":\"%s\",\"params\":{",
                  inquiry->step == INQUIRY_LIST ? "tools/list" : "initialize");
    if (inquiry->step == INQUIRY_HANDSHAKE)
        buffer_printf(&text,
                      "\"protocolVersion\":\"%s\",\"capabilities\":{},\"clientInfo\":" CLIENT_INFO,
                      is_remote ? "2025-06-18" : "2024-11-05");
    if (inquiry->meta)
        buffer_printf(&text, "\"_meta\":%s%s", inquiry->meta, inquiry->cursor ? "," : "");
    if (inquiry->cursor) {
        buffer_append_string(&text, "\"cursor\":");
        emit_string(&text, slice_of_string(inquiry->cursor));
    }
    buffer_append_string(&text, "}}");
    return buffer_take_string(&text);
}

int inquiry_take_handshake(struct inquiry *inquiry, const struct frame *reply, struct error *err)
{
    inquiry_done(inquiry);
    if (listing_is_unoffered(reply))
        return 0;
    /* A server that refuses the handshake may be of a revision that has none. */
    if (reply->error.len > 0) {
        inquiry->step = INQUIRY_LIST;
        inquiry->handshake_refusal = json_text_string(json_text_member(reply->error, "message"));
        inquiry->version = string_copy(STATELESS_VERSION);
        inquiry->meta = string_copy(STATELESS_META);
        return 0;
    }
    const char *version = inquiry->version =
        json_text_string(json_text_member(reply->result, "protocolVersion"));
    if (!version || !*version || version[strspn(version, "0123456789-")])
        return error_set(err, -EBADMSG, "its reply to initialize has no valid `protocolVersion`");
    inquiry->step = INQUIRY_CONFIRMATION;
    return 0;
}

void inquiry_take_page(struct inquiry *inquiry, const char *next_cursor)
{
    string_replace(&inquiry->cursor, next_cursor ? string_copy(next_cursor) : NULL);
    inquiry->step = next_cursor ? INQUIRY_LIST : INQUIRY_OVER;
    inquiry->awaits_reply = false;
}
