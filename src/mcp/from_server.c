/* What a server sends is not decided. It is matched to the requests, so that the history has a
 * call's result, and the policy a list of tools, before the client does. */
#include "lib/base/text.h"
#include "mcp/dialogue.h"
#include "mcp/supervisor.h"

enum {
    STRAY_LINE_SHOWN_MAX = 1024,
    INPUTS_MAX = 256, /* that one result asks for */
};

enum fate {
    FATE_BLOCKED = 0,
    FATE_PASSED,
    FATE_TAKEN, /* by Box, whose own request it answers */
};

/* Returns false, with the call still awaited, unless the result only asks the client for input. */
static bool pause_call(struct dialogue *dialogue, struct awaited *call, const struct frame *reply)
{
    AUTO_JSON json_t *result = NULL;
    struct error ignored;
    if (!json_text_string_is(json_text_member(reply->result, "resultType"), "input_required") ||
        json_text_read(reply->result, &(struct json_reading){ JSON_VALUES_MAX, true }, &result,
                       &ignored) < 0)
        return false;
    /* A client that knows no `resultType` would take these for the result. */
    if (json_object_get(result, "content") || json_object_get(result, "contents") ||
        json_object_get(result, "messages") || json_object_get(result, "structuredContent"))
        return false;
    json_t *inputs = json_object_get(result, "inputRequests"), *input;
    if (json_object_size(inputs) > INPUTS_MAX)
        return false;
    call = awaited_move(&dialogue->tracker->client_requests, call, &dialogue->board->paused_calls);
    call->state = string_copy(json_plain_string(json_object_get(result, "requestState")) ?: "");
    const char *key;
    json_object_foreach(inputs, key, input)
        strings_add(&call->inputs, json_plain_string(json_object_get(input, "method")) ?: "");
    return true;
}

static void complete(struct dialogue *dialogue, struct awaited *request, const struct frame *reply)
{
    struct discovery *discovery = &dialogue->board->discovery;
    bool is_inquiry = request->is_own && request->connection == dialogue->number;
    if (text_equal(request->method, "initialize")) {
        dialogue->phase = reply->error.len > 0 ? PHASE_NEW : PHASE_ANSWERED;
        discovery_take_handshake(discovery, reply);
        if (is_inquiry)
            inquiry_take_handshake(&dialogue->inquiry, reply, &dialogue->inquiry_failure);
    } else if (text_equal(request->method, "tools/list")) {
        const char *next = discovery_take_page(discovery, request->session, request->cursor, reply);
        if (is_inquiry)
            inquiry_take_page(&dialogue->inquiry, next);
    } else if (awaited_is_call(request)) {
        if (pause_call(dialogue, request, reply))
            return;
        supervisor_report(&(struct mcp_question){ .method = request->method,
                                                  .tool = request->tool,
                                                  .prompt = request->prompt,
                                                  .uri = request->uri });
    }
    /* The end of the connection then answers it. */
    if (!discovery->closure)
        awaited_remove(&dialogue->tracker->client_requests, request);
}

/* A result on a request's own exchange answers it, whatever the server has made of the id. So does
 * an error that names no request, if Box is the only client. */
static struct awaited *find_answered(const struct dialogue *dialogue, const struct frame *reply)
{
    const struct awaited_list *waiting = &dialogue->tracker->client_requests;
    struct awaited *own = NULL;
    for (size_t i = 0; (dialogue->is_remote || dialogue->has_no_client) && i < waiting->count; i++)
        if (waiting->items[i].connection == dialogue->number)
            own = &waiting->items[i];
    if (own && reply->id_key && text_equal(own->id_key, reply->id_key))
        return own;
    struct awaited *named = awaited_find(waiting, dialogue->session, reply->id_key);
    bool fits_own =
        reply->result.len > 0 ? dialogue->is_remote : dialogue->has_no_client && !reply->id_key;
    return named ?: fits_own ? own : NULL;
}

static enum fate take_reply(struct dialogue *dialogue, const struct frame *reply)
{
    struct awaited *request = find_answered(dialogue, reply);
    if (request) {
        bool is_own = request->is_own && request->connection == dialogue->number;
        complete(dialogue, request, reply);
        return is_own || dialogue->board->discovery.closure ? FATE_TAKEN : FATE_PASSED;
    }
    /* It could be the result of a call, which the client must not get with no event stored. */
    if (!dialogue->is_remote)
        return reply->id_key || reply->result.len > 0 ? FATE_BLOCKED : FATE_PASSED;
    return reply->result.len > 0 && awaited_has_open_call(&dialogue->tracker->client_requests)
               ? FATE_BLOCKED
               : FATE_PASSED;
}

static enum fate take_request(struct dialogue *dialogue, const struct frame *frame)
{
    struct awaited_list *waiting = &dialogue->tracker->server_requests;
    struct buffer *to_server = &dialogue->board->to_server;
    free(dialogue_note_cancellation(dialogue, waiting, frame));
    if (!frame->id_key)
        return FATE_PASSED;
    if (dialogue->is_remote) {
        awaited_add(waiting, dialogue->session, frame);
        return FATE_PASSED;
    }
    struct awaited *same = awaited_find(waiting, dialogue->session, frame->id_key);
    if (same)
        awaited_remove(waiting, same);
    if (dialogue->has_no_client && frame_calls(frame, "ping")) {
        frame_append_empty_result(to_server, frame->id);
        buffer_append_byte(to_server, '\n');
    } else if (dialogue->has_no_client) {
        dialogue_say_error(dialogue, to_server, frame->id, RPC_NO_SUCH_METHOD, "Method not found");
    } else if (awaited_count_uncancelled(waiting) == AWAITED_MAX) {
        dialogue_say_error(dialogue, to_server, frame->id, RPC_INVALID_REQUEST,
                           "the MCP server has 1024 requests in flight already");
    } else {
        awaited_add(waiting, dialogue->session, frame);
        return FATE_PASSED;
    }
    return FATE_TAKEN;
}

/* Gives the error of frame_read() for text that is no message. */
static int take(struct dialogue *dialogue, struct slice text, struct error *err)
{
    AUTO_FRAME struct frame frame = { 0 };
    int r = frame_read(text, &frame, err);
    return r < 0 ? r : (int)(frame.method ? take_request : take_reply)(dialogue, &frame);
}

void dialogue_hear_remote(struct dialogue *dialogue, struct slice text)
{
    int fate = FATE_PASSED;
    struct error ignored;
    for (struct scanner batch = { .rest = text };
         fate == FATE_PASSED && frame_take_from_batch(&batch, &text);) {
        fate = take(dialogue, text, &ignored);
        /* What is no message, such as an error page, is the client's to make sense of. */
        if (fate == -EBADMSG)
            fate = frame_may_hold_result(text)
                       ? (int)take_reply(dialogue,
                                         &(struct frame){ .result = slice_of_string("null") })
                       : FATE_PASSED;
    }
    dialogue->board->kind = fate == FATE_PASSED  ? GATEWAY_PASS
                            : fate == FATE_TAKEN ? GATEWAY_ASK_FIRST
                                                 : GATEWAY_REFUSE;
}

static int pass_line(struct dialogue *dialogue, struct slice line, struct error *err)
{
    struct switchboard *board = dialogue->board;
    int fate = take(dialogue, line, err);
    if (fate == FATE_PASSED && !dialogue->has_no_client) {
        size_t start = board->to_client.len;
        buffer_append(&board->to_client, line.ptr, line.len);
        dialogue_end_message(dialogue, &board->to_client, start);
    } else if (fate <= FATE_BLOCKED) {
        int len = line.len < STRAY_LINE_SHOWN_MAX ? (int)line.len : STRAY_LINE_SHOWN_MAX;
        buffer_printf(&board->to_log, "strands-box: not a message, so dropped: %.*s\n", len,
                      line.ptr);
    }
    return fate < 0 ? fate : 0;
}

/* Whoever waits on a message that cannot be read gets an error in its place. */
static void fail_alone(struct dialogue *dialogue, struct error *err)
{
    struct switchboard *board = dialogue->board;
    struct slice outline = lines_outline(&dialogue->from_server);
    struct slice id = json_text_member(outline, "id");
    AUTO_FREE char *key = frame_key_of_id(id);
    AUTO_BUFFER struct buffer error = buffer_with_limit(FRAME_FIELD_MAX);
    error_prepend(err, "a message of MCP server \"%s\" was refused", board->discovery.server);
    if (json_text_member(outline, "result").len + json_text_member(outline, "error").len > 0) {
        frame_append_error(&error, id, RPC_INTERNAL_ERROR, err->text);
        if (awaited_find(&dialogue->tracker->client_requests, dialogue->session, key))
            pass_line(dialogue, buffer_slice(&error), err);
    } else if (key && json_text_member(outline, "method").len > 0) {
        dialogue_say_error(dialogue, &board->to_server, id, RPC_INVALID_REQUEST, err->text);
    }
}

int dialogue_hear_server_line(struct dialogue *dialogue)
{
    struct switchboard *board = dialogue->board;
    const struct buffer *line = &dialogue->from_server.line;
    struct slice text = buffer_slice(line);
    struct error err;
    int r = 0;
    slice_skip_prefix(&text, "\xef\xbb\xbf");
    if (line->overflowed) {
        r = error_set(&err, -E2BIG, "it is larger than %zu MiB", FRAME_BYTES_MAX / MIB);
        buffer_printf(&board->to_log, "strands-box: a line was dropped: %s\n", err.text);
    }
    for (struct scanner batch = { .rest = text };
         !line->overflowed && frame_take_from_batch(&batch, &text);)
        r = pass_line(dialogue, text, &err) ?: r;
    if (r < 0)
        fail_alone(dialogue, &err);
    const char *closure = board->discovery.closure;
    return closure ? error_set(&board->refusal, -EPROTO, "%s", closure) : 0;
}
