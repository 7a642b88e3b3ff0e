#include "mcp/dialogue.h"

#include <inttypes.h>

#include "lib/base/text.h"

enum {
    SESSION_ID_MAX = 4096,
    DIALOGUES_MAX = 4096, /* more than the gateway has connections */
};

/* A carriage return is white space to JSON, but ends the line for Python's readers, which could
 * then find a second message inside the one that was decided. */
void dialogue_end_message(const struct dialogue *dialogue, struct buffer *out, size_t start)
{
    if (dialogue->is_remote)
        return;
    for (uint8_t *at;
         start < out->len && (at = memchr(out->data + start, '\r', out->len - start));) {
        *at = ' ';
        start = (size_t)(at - out->data);
    }
    buffer_append_byte(out, '\n');
}

void dialogue_say_error(const struct dialogue *dialogue, struct buffer *out, struct slice id,
                        int code, const char *message)
{
    size_t start = out->len;
    frame_append_error(out, id, code, message);
    dialogue_end_message(dialogue, out, start);
}

char *dialogue_note_cancellation(const struct dialogue *dialogue, struct awaited_list *requests,
                                 const struct frame *frame)
{
    if (!frame_calls(frame, "notifications/cancelled"))
        return NULL;
    char *key = frame_key_of_id(json_text_member(frame->params, "requestId"));
    struct awaited *request = awaited_find(requests, dialogue->session, key);
    if (request && !request->is_own)
        request->is_cancelled = true;
    return key;
}

static struct dialogue *begin(struct switchboard *board, const struct mcp_order *order)
{
    struct dialogue *dialogue = NEW(struct dialogue);
    dialogue->board = board;
    dialogue->is_remote = board->discovery.is_remote;
    dialogue->number = order->connection;
    dialogue->session = dialogue->is_remote ? string_copy(order->session)
                                            : string_format("%" PRId64, order->connection);
    dialogue->tracker = dialogue->is_remote ? &board->remote : &dialogue->own_tracker;
    return *(struct dialogue **)memory_append(&board->dialogues, &board->dialogue_count,
                                              sizeof(void *)) = dialogue;
}

static void tracker_done(struct request_tracker *tracker)
{
    awaited_list_done(&tracker->client_requests);
    awaited_list_done(&tracker->server_requests);
}

static void end(struct switchboard *board, size_t index, const char *why)
{
    struct dialogue *dialogue = board->dialogues[index];
    const char *closure = board->discovery.closure;
    dialogue_give_up(dialogue, closure ? RPC_DISCOVERY_FAILED : RPC_CONNECTION_ENDED,
                     closure ?: why);
    if (dialogue->has_no_client)
        board->discovery.report = NULL;
    tracker_done(&dialogue->own_tracker);
    lines_reset(&dialogue->from_client);
    lines_reset(&dialogue->from_server);
    inquiry_done(&dialogue->inquiry);
    free(dialogue->session);
    free(dialogue->held);
    free(dialogue);
    board->dialogues[index] = board->dialogues[--board->dialogue_count];
}

static int hear_lines(struct dialogue *dialogue, struct line_cutter *cutter, struct slice input,
                      int (*hear)(struct dialogue *dialogue))
{
    int r = 0;
    while (r == 0 && input.len > 0 && lines_take(cutter, &input)) {
        if (cutter->line.overflowed || slice_trim(buffer_slice(&cutter->line)).len > 0)
            r = hear(dialogue) ?: dialogue_pursue_inquiry(dialogue);
        lines_reset(cutter);
    }
    return r;
}

static const struct awaited *find_first_due(const struct dialogue *dialogue)
{
    const struct awaited_list *requests = &dialogue->own_tracker.client_requests;
    const struct awaited *first = NULL;
    for (size_t i = 0; i < requests->count; i++) {
        const struct awaited *request = &requests->items[i];
        if (!request->is_cancelled && (!first || request->deadline_ms < first->deadline_ms))
            first = request;
    }
    return first;
}

static int check_deadline(struct dialogue *dialogue)
{
    struct switchboard *board = dialogue->board;
    const struct awaited *first = find_first_due(dialogue);
    if (!first || board->now_ms < first->deadline_ms)
        return 0;
    if (!text_equal(first->method, "tools/list"))
        return error_set(&board->refusal, -ETIMEDOUT,
                         "MCP server \"%s\" did not answer initialize within %d s",
                         board->discovery.server, DIALOGUE_HANDSHAKE_WAIT_MS / 1000);
    AUTO_FREE char *why =
        string_format("no reply to tools/list within %d s", MCP_PAGE_WAIT_MS / 1000);
    discovery_fail(&board->discovery, "capture deadline", why);
    return error_set(&board->refusal, -ETIMEDOUT,
                     "MCP server \"%s\" failed during capture deadline", board->discovery.server);
}

/* The exchange that carried Box's own message is over, and `session` is the one to go on with. */
static int resume(struct dialogue *dialogue, const char *session)
{
    string_replace(&dialogue->session, string_copy(session));
    if (dialogue->inquiry.awaits_reply) {
        error_describe(&dialogue->inquiry_failure, "its answer holds no reply");
        inquiry_take_page(&dialogue->inquiry, NULL);
    }
    return dialogue_pursue_inquiry(dialogue);
}

static int obey(struct dialogue *dialogue, const struct mcp_order *order, bool is_new)
{
    switch (order->type) {
    case MCP_FROM_CLIENT:
        return hear_lines(dialogue, &dialogue->from_client, order->bytes, dialogue_hear_line);
    case MCP_FROM_SERVER:
        if (!dialogue->is_remote)
            return hear_lines(dialogue, &dialogue->from_server, order->bytes,
                              dialogue_hear_server_line);
        dialogue_hear_remote(dialogue, order->bytes);
        return 0;
    case MCP_VERDICT:
        return dialogue_take_verdict(dialogue, order->ticket, order->verdict, order->text)
                   ?: dialogue_pursue_inquiry(dialogue);
    case MCP_TICK:
        return check_deadline(dialogue);
    default:
        if (!is_new)
            return resume(dialogue, order->session);
        if (order->type == MCP_POST)
            return dialogue_hear_body(dialogue, order->text, order->bytes)
                       ?: dialogue_pursue_inquiry(dialogue);
        dialogue->has_no_client = true;
        dialogue->board->discovery.report = &dialogue->inquiry_failure;
        dialogue->inquiry.step = INQUIRY_HANDSHAKE;
        return dialogue_pursue_inquiry(dialogue);
    }
}

static void describe(const struct dialogue *dialogue, struct mcp_outcome *outcome)
{
    const struct awaited *first = find_first_due(dialogue);
    outcome->deadline_ms = first ? first->deadline_ms : INT64_MAX;
    outcome->holds_messages = dialogue->held_count > 0;
    outcome->awaits_server = first || outcome->holds_messages;
    outcome->headers.method = first ? first->method : dialogue->board->method;
    outcome->headers.version = dialogue->inquiry.version;
}

static void clear(struct switchboard *board)
{
    struct buffer *buffers[] = { &board->to_client, &board->to_server, &board->to_log };
    for (size_t i = 0; i < ARRAY_LEN(buffers); i++) {
        buffer_done(buffers[i]);
        *buffers[i] = buffer_with_limit(MCP_WIRE_MAX / 2 - MIB);
    }
    board->to_log.max_len = MIB / 2;
    board->kind = GATEWAY_REFUSE;
    free(take_ptr(&board->method));
    free(take_ptr(&board->name));
}

void switchboard_obey(struct switchboard *board, const struct mcp_order *order,
                      struct mcp_outcome *ret)
{
    clear(board);
    board->now_ms = order->now_ms;
    *ret = (struct mcp_outcome){ .deadline_ms = INT64_MAX };
    size_t index = 0;
    while (index < board->dialogue_count && board->dialogues[index]->number != order->connection)
        index++;
    bool is_new = index == board->dialogue_count;
    bool begins =
        !board->discovery.is_remote || order->type == MCP_POST || order->type == MCP_INQUIRE;
    int r = 0;
    if (order->type == MCP_END) {
        if (!is_new)
            end(board, index, order->text);
    } else if (strlen(order->session) > SESSION_ID_MAX) {
        r = error_set(&board->refusal, -E2BIG,
                      MCP_REFUSED ": its session id is longer than 4096 bytes");
    } else if (is_new && (!begins || index == DIALOGUES_MAX)) {
        r = error_set(&board->refusal, -E2BIG, MCP_REFUSED ": too many exchanges are open");
    } else {
        struct dialogue *dialogue = is_new ? begin(board, order) : board->dialogues[index];
        r = obey(dialogue, order, is_new);
        describe(dialogue, ret);
    }
    if (board->to_client.overflowed || board->to_server.overflowed)
        r = error_set(&board->refusal, -ENOBUFS, "too many MCP messages wait to be read");
    ret->to_client = buffer_slice(&board->to_client);
    ret->to_server = buffer_slice(&board->to_server);
    ret->to_log = buffer_slice(&board->to_log);
    ret->refusal = r < 0 ? board->refusal.text : NULL;
    ret->kind = r < 0 ? GATEWAY_REFUSE : board->kind;
    ret->headers.name = board->name;
}

void switchboard_done(struct switchboard *board)
{
    while (board->dialogue_count > 0)
        end(board, 0, "");
    clear(board);
    free(board->dialogues);
    tracker_done(&board->remote);
    awaited_list_done(&board->paused_calls);
    discovery_done(&board->discovery);
}
