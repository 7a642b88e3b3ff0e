#include "mcp/inquiry.h"

#include <stdio.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"

#define CLIENT_INFO "{\"name\":\"strands-box\",\"version\":\"" BOX_VERSION "\"}"
/* The first revision with no handshake. */
#define STATELESS_VERSION "2026-07-28"
#define META_KEY "\"io.modelcontextprotocol/"
#define STATELESS_META                                                             \
    "\"_meta\":{" META_KEY "protocolVersion\":\"" STATELESS_VERSION "\"," META_KEY \
    "clientCapabilities\":{}," META_KEY "clientInfo\":" CLIENT_INFO "}"

struct inquiry {
    const struct inquiry_transport *transport;
    int requests_sent;
    char *version;
    bool is_stateless;
    struct buffer reply_text;
    struct frame reply;
};

static void inquiry_done(struct inquiry *inquiry)
{
    free(inquiry->version);
    buffer_done(&inquiry->reply_text);
    frame_done(&inquiry->reply);
}

/* `params` is what goes between the braces. With none, the message is a notification. */
static int ask(struct inquiry *inquiry, const char *method, const char *params, struct error *err)
{
    char id[16];
    snprintf(id, sizeof(id), "%d", ++inquiry->requests_sent);
    AUTO_FREE char *text =
        params ? string_format("{\"jsonrpc\":\"2.0\",\"id\":%s,\"method\":\"%s\",\"params\":{%s}}",
                               id, method, params)
               : string_format("{\"jsonrpc\":\"2.0\",\"method\":\"%s\"}", method);
    struct inquiry_message message = { slice_of_string(text), method, params ? id : NULL,
                                       inquiry->version };
    frame_done(&inquiry->reply);
    inquiry->reply = (struct frame){ 0 };
    buffer_truncate(&inquiry->reply_text, 0);
    int r = inquiry->transport->exchange(inquiry->transport->context, &message,
                                         &inquiry->reply_text, err);
    return r < 0 || !params ? r
                            : frame_read(buffer_slice(&inquiry->reply_text), &inquiry->reply, err);
}

static int read_pages(struct inquiry *inquiry, struct listing *listing, struct error *err)
{
    while (!listing->is_whole) {
        const char *cursor = listing_next_cursor(listing);
        AUTO_BUFFER struct buffer params = buffer_with_limit(FRAME_BYTES_MAX);
        if (inquiry->is_stateless)
            buffer_append_string(&params, STATELESS_META);
        if (cursor) {
            buffer_printf(&params, "%s\"cursor\":", params.len ? "," : "");
            json_text_append_string(&params, cursor);
        }
        int r = ask(inquiry, "tools/list", buffer_string(&params), err);
        if (r == 0 && !cursor && !inquiry->is_stateless && listing_is_unsupported(&inquiry->reply))
            return 0;
        if (r < 0 || (r = listing_add_page(listing, &inquiry->reply, err)) < 0)
            return r;
    }
    return 0;
}

/* A server that refuses the handshake may be of a revision that has none. */
static int read_without_handshake(struct inquiry *inquiry, struct listing *listing,
                                  struct error *err)
{
    AUTO_FREE char *refusal = json_text_string(json_text_member(inquiry->reply.error, "message"));
    inquiry->is_stateless = true;
    inquiry->version = string_copy(STATELESS_VERSION);
    int r = read_pages(inquiry, listing, err);
    return r < 0 ? error_wrap(err, r, "initialize was refused (%.1000s), and without it",
                              refusal ?: "")
                 : 0;
}

int inquiry_list_tools(const struct inquiry_transport *transport, struct listing *listing,
                       struct error *err)
{
    AUTO(inquiry_done)
    struct inquiry inquiry = { transport, .reply_text = buffer_with_limit(FRAME_BYTES_MAX) };
    AUTO_FREE char *offer =
        string_format("\"protocolVersion\":\"%s\",\"capabilities\":{},\"clientInfo\":" CLIENT_INFO,
                      transport->offered_version);
    int r = ask(&inquiry, "initialize", offer, err);
    if (r < 0)
        return r;
    if (inquiry.reply.error.len > 0)
        return read_without_handshake(&inquiry, listing, err);
    if (listing_is_unoffered(&inquiry.reply))
        return 0;
    /* It goes into a header. */
    const char *version = inquiry.version =
        json_text_string(json_text_member(inquiry.reply.result, "protocolVersion"));
    if (!version || !*version || version[strspn(version, "0123456789-")])
        return error_set(err, -EBADMSG, "its reply to initialize has no valid `protocolVersion`");
    r = ask(&inquiry, "notifications/initialized", NULL, err);
    return r < 0 ? r : read_pages(&inquiry, listing, err);
}

bool inquiry_is_reply(const struct inquiry_message *message, struct slice text,
                      struct buffer *answers)
{
    AUTO_FRAME struct frame frame = { 0 };
    struct error ignored;
    if (frame_read(text, &frame, &ignored) < 0)
        return false;
    /* An error that names no request is about the only one in flight. */
    if (!frame.method)
        return frame.id_key ? text_equal(frame.id_key, message->id_key) : frame.error.len > 0;
    if (!frame.id_key || !answers)
        return false;
    if (frame_calls(&frame, "ping"))
        frame_append_empty_result(answers, frame.id);
    else
        frame_append_error(answers, frame.id, RPC_NO_SUCH_METHOD, "Method not found");
    buffer_append_byte(answers, '\n');
    return false;
}
