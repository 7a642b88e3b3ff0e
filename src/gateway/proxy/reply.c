#include "gateway/proxy/reply.h"

#include <errno.h>
#include <stdatomic.h>

#include "gateway/proxy/refuse.h"
#include "gateway/proxy/websocket.h"
#include "lib/base/base64.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/http/outer_proxy.h"
#include "lib/url/percent.h"

enum {
    /* A held message and its head, or an event after a batch of others. */
    OUTPUT_MAX = 3 * MCP_MESSAGE_MAX,
    MCP_REPLIES_TOTAL_MAX = 256 * MIB,
};

static _Atomic size_t total_peak_len;

struct reply reply_to(const struct proxy_request *request)
{
    return (struct reply){ .request = request,
                           .out = buffer_with_limit(OUTPUT_MAX),
                           .events.event = buffer_with_limit(MCP_MESSAGE_MAX),
                           .held = buffer_with_limit(MCP_MESSAGE_MAX),
                           .trailers = buffer_with_limit(HTTP_TRAILERS_MAX) };
}

void reply_done(struct reply *reply)
{
    http_head_done(&reply->head);
    buffer_done(&reply->out);
    scrubber_done(&reply->scrubber);
    strings_done(&reply->quotable);
    total_peak_len -= reply->peak_len;
    buffer_done(&reply->events.event);
    buffer_done(&reply->held);
    buffer_done(&reply->trailers);
}

static int64_t watch_of(const struct reply *reply)
{
    return reply->request->received.verdict.mcp_watch;
}

static void add_plain_and_escaped(struct strings *spellings, const char *secret)
{
    struct buffer escaped = buffer_with_limit(3 * strlen(secret));
    percent_encode(&escaped, slice_of_string(secret), "");
    strings_add(spellings, secret);
    strings_add_owned(spellings, buffer_take_string(&escaped));
}

/* Errors of S3 and of proxies quote the request's headers, as TRACE does. Their other replies are
 * left alone, so that a download keeps its length and a model's answer its words. */
static const struct strings *secrets_to_scrub(struct reply *reply)
{
    const struct proxy_request *request = reply->request;
    const struct outer_proxy *proxy = request->session->upstream.proxy;
    if (reply->head.status < 300 && !text_equal(request->head.method, "TRACE"))
        return &request->secret.spellings;
    strings_extend(&reply->quotable, &request->secret.spellings, 0);
    strings_extend(&reply->quotable, &request->secret.ordinary_spellings, 0);
    if (request->aws_keys.token)
        add_plain_and_escaped(&reply->quotable, request->aws_keys.token);
    if (proxy && proxy->credentials) {
        AUTO_FREE char *encoded = base64_encode(slice_of_string(proxy->credentials));
        add_plain_and_escaped(&reply->quotable, encoded);
    }
    return &reply->quotable;
}

static const char *scrub_text(struct reply *reply, const char *text)
{
    struct slice clean = scrubber_run(&reply->scrubber, slice_of_string(text), SCRUB_ENDED);
    return slice_is(clean, text) ? text : http_head_keep(&reply->head, clean);
}

static void scrub_head(struct reply *reply)
{
    struct http_head *head = &reply->head;
    head->reason = scrub_text(reply, head->reason);
    size_t kept = 0;
    for (size_t i = 0; i < head->header_count; i++) {
        struct http_header header = head->headers[i];
        if (scrub_text(reply, header.name) == header.name)
            head->headers[kept++] =
                (struct http_header){ header.name, scrub_text(reply, header.value) };
    }
    head->header_count = kept;
}

static bool has_content_coding(const struct http_head *head)
{
    struct http_elements codings = { .head = head, .name = "Content-Encoding" };
    for (struct slice coding; http_elements_next(&codings, &coding);)
        if (!slice_is_in_any_case(coding, "identity"))
            return true;
    return false;
}

static void append_head(struct reply *reply)
{
    buffer_printf(&reply->out, "HTTP/1.1 %d %s\r\n", reply->head.status, reply->head.reason);
    http_head_append_headers(&reply->head, &reply->out);
    if (reply->is_chunked)
        buffer_append_string(&reply->out, "Transfer-Encoding: chunked\r\n");
    buffer_append_string(&reply->out, reply->keeps_client ? "\r\n" : "Connection: close\r\n\r\n");
}

void reply_begin(struct reply *reply)
{
    const struct proxy_request *request = reply->request;
    struct http_head *head = &reply->head;
    const struct http_body *body = &reply->body;
    reply->keeps_client = request->keeps_alive || request->has_switched;
    /* These are read first, because Connection could name their headers. */
    bool is_encoded = has_content_coding(head);
    reply->is_event_stream = watch_of(reply) && http_head_has_type(head, "text/event-stream");
    reply->frames.is_followed = http_head_has_type(head, "application/vnd.amazon.eventstream");
    /* If Box's own request fails, so would the client's, which may know what to do about it. */
    bool is_own = request->received.verdict.kind == GATEWAY_ASK_FIRST;
    reply->is_withheld = is_own && head->status < 300;
    reply->is_event_stream &= is_own == reply->is_withheld;
    reply->is_shown = watch_of(reply) && !(is_own && (head->status == 401 || head->status == 403));
    http_head_remove_hop_by_hop(head);
    http_head_remove(head, REFUSAL_HEADER);
    if (request->has_switched)
        websocket_add_upgrade(head);
    reply->scrubber = scrubber_for(secrets_to_scrub(reply));
    reply->is_encoded =
        is_encoded && ((request->credential && reply->scrubber.stage_count > 0) || watch_of(reply));
    if (reply->scrubber.stage_count > 0)
        scrub_head(reply);

    reply->body.trailers = &reply->trailers;
    bool may_change = reply->scrubber.stage_count > 0 || watch_of(reply);
    bool is_small = body->framing == HTTP_BY_LENGTH && body->remaining <= REPLY_HELD_MAX;
    if (body->framing == HTTP_NO_BODY) {
        append_head(reply);
    } else if (reply->is_encoded ||
               (watch_of(reply) ? !reply->is_event_stream : may_change && is_small)) {
        reply->is_held = true;
    } else if (body->framing == HTTP_BY_LENGTH && !may_change) {
        http_head_set_length(head, body->remaining);
        append_head(reply);
    } else {
        http_head_remove(head, "Content-Length");
        reply->is_chunked = !request->head.is_1_0;
        append_head(reply);
    }
}

static void append_content(struct reply *reply, struct slice content)
{
    if (!reply->is_chunked)
        buffer_append(&reply->out, content.ptr, content.len);
    else if (content.len > 0)
        http_append_chunk(&reply->out, content);
}

/* The trailers end with the empty line that ends the reply, if the server sent it in chunks. */
static void append_last_chunk(struct reply *reply)
{
    struct slice end =
        reply->trailers.len > 0 ? buffer_slice(&reply->trailers) : slice_of_string("\r\n");
    end = scrubber_run(&reply->scrubber, end, SCRUB_ENDED);
    buffer_append_string(&reply->out, "0\r\n");
    buffer_append(&reply->out, end.ptr, end.len);
}

static int show(struct reply *reply, struct slice message, struct error *err)
{
    AUTO_RECEIVED_VERDICT struct received_verdict received = { 0 };
    if (message.len > 0 && !ask_about_mcp_message(watch_of(reply), message, &received))
        return error_set(err, -EPERM, "the MCP server's reply was refused");
    return received.verdict.kind == GATEWAY_ASK_FIRST ? -EALREADY : 0;
}

static int pass_event(struct reply *reply, struct slice event, struct error *err)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(OUTPUT_MAX);
    event_append_data(&text, event);
    int r = show(reply, buffer_slice(&text), err);
    if (r == 0)
        append_content(reply, event);
    return r;
}

/* An event that the stream's end cuts short is dropped, as a client would drop it. */
static int pass_events(struct reply *reply, struct slice content, struct error *err)
{
    struct buffer *event = &reply->events.event;
    while (event_reader_take(&reply->events, &content) && !event->overflowed) {
        int r = pass_event(reply, buffer_slice(event), err);
        if (r < 0)
            return r;
        buffer_truncate(event, 0);
    }
    return 0;
}

static int release_held(struct reply *reply, struct error *err)
{
    struct slice content = buffer_slice(&reply->held);
    int r = reply->is_shown ? show(reply, content, err) : 0;
    if (r < 0)
        return r;
    reply->is_chunked = reply->trailers.len > strlen("\r\n") && !reply->request->head.is_1_0;
    if (!reply->is_chunked)
        http_head_set_length(&reply->head, content.len);
    append_head(reply);
    append_content(reply, content);
    return 0;
}

/* A buffer keeps its memory for as long as the reply lasts. Each message is there twice: as it was
 * gathered, and as it goes out. */
static bool fits_with_other_replies(struct reply *reply, size_t more_len)
{
    size_t len = 2 * (reply->held.len + reply->events.event.len + more_len);
    if (len <= reply->peak_len)
        return true;
    size_t growth = len - reply->peak_len;
    reply->peak_len = len;
    return atomic_fetch_add(&total_peak_len, growth) + growth <= MCP_REPLIES_TOTAL_MAX;
}

/* Each frame of AWS's event stream starts with its length, in four bytes. */
static bool ends_with_frame(struct aws_frames *frames, struct slice content)
{
    while (frames->is_followed && content.len > 0) {
        bool is_length = frames->taken < sizeof(frames->len);
        struct slice part = slice_take_up_to(&content, is_length ? 1 : frames->len - frames->taken);
        frames->taken += (uint32_t)part.len;
        if (is_length)
            frames->len = frames->len << 8 | *part.ptr;
        if (frames->taken >= sizeof(frames->len) && frames->taken >= frames->len)
            *frames = (struct aws_frames){ .is_followed = frames->taken == frames->len };
    }
    return frames->is_followed && frames->taken == 0;
}

int reply_add(struct reply *reply, struct slice content, enum scrub_moment moment,
              struct error *err)
{
    if (reply->is_encoded && content.len > 0)
        return error_set(err, -EPERM, "the reply is compressed, so it cannot be inspected");
    /* A frame's checksum may look like the start of a word, but nothing continues it. */
    bool is_whole = ends_with_frame(&reply->frames, content) && moment == SCRUB_PAUSED;
    content = scrubber_run(&reply->scrubber, content, is_whole ? SCRUB_ENDED : moment);
    if (watch_of(reply) && !fits_with_other_replies(reply, content.len))
        return error_set(err, -EPERM, "the open replies of MCP servers take more than %zu MiB",
                         MCP_REPLIES_TOTAL_MAX / MIB);
    int r = 0;
    if (reply->is_held)
        buffer_append(&reply->held, content.ptr, content.len);
    else if (reply->is_event_stream)
        r = pass_events(reply, content, err);
    else
        append_content(reply, content);
    if (reply->held.overflowed || reply->events.event.overflowed || reply->out.overflowed)
        return error_set(err, -EPERM, "a message of the reply is larger than %zu MiB",
                         MCP_MESSAGE_MAX / MIB);
    if (r < 0 || moment != SCRUB_ENDED)
        return r;
    r = reply->is_held ? release_held(reply, err) : 0;
    if (r == 0 && reply->is_chunked)
        append_last_chunk(reply);
    return r;
}
