/* A client's message is read, checked, decided and then forwarded or denied. One that has to wait
 * is held, and the messages after it go on. */
#include "lib/base/text.h"
#include "mcp/gates.h"
#include "mcp/oauth.h"

enum {
    DENIAL_BYTES_MAX = 64 * KIB
};

static void hearing_free(struct hearing **address)
{
    struct hearing *hearing = take_ptr(address);
    if (!hearing)
        return;
    client_frame_done(&hearing->client);
    strings_done(&hearing->answered);
    free(hearing->questions);
    free(hearing->text);
    free(hearing);
}
#define AUTO_HEARING AUTO(hearing_free)

static struct hearing *take_held(struct dialogue *dialogue, size_t index)
{
    struct hearing *hearing = dialogue->held[index];
    for (dialogue->held_count--; index < dialogue->held_count; index++)
        dialogue->held[index] = dialogue->held[index + 1];
    return hearing;
}

/* The index of the held request with that id, or the count. `id_key` may be NULL. */
static size_t find_held(const struct dialogue *dialogue, const char *id_key)
{
    for (size_t i = 0; id_key && i < dialogue->held_count; i++) {
        const struct frame *frame = &dialogue->held[i]->client.frame;
        if (frame->method && frame->id_key && text_equal(frame->id_key, id_key))
            return i;
    }
    return dialogue->held_count;
}

static int refuse(struct dialogue *dialogue, int code, const char *why)
{
    return error_set(&dialogue->board->refusal, code, MCP_REFUSED ": %s", why);
}

static int turn_down(struct dialogue *dialogue, const struct hearing *hearing, int code,
                     const char *message)
{
    struct switchboard *board = dialogue->board;
    const struct frame *frame = &hearing->client.frame;
    if (hearing->is_own) {
        inquiry_take_page(&dialogue->inquiry, NULL);
    } else if (frame->id_key && frame->is_2_0) {
        dialogue_say_error(dialogue, &board->to_client, frame->id, code, message);
        board->kind = GATEWAY_REFUSE_AS_JSON;
    } else if (dialogue->is_remote) {
        buffer_append_string(&board->to_client, message);
    } else {
        /* With no id there is nothing to answer, and only the end tells the client. */
        return error_set(&board->refusal, -EPERM, "%s", message);
    }
    if (dialogue->is_remote && !hearing->is_own)
        buffer_append_string(&board->to_log, message);
    return 0;
}

/* The server gets an error, or else an empty result, in place of the client's reply. */
static void replace_reply(struct dialogue *dialogue, struct slice id, int code, const char *error)
{
    struct switchboard *board = dialogue->board;
    size_t start = board->to_server.len;
    if (error)
        frame_append_error(&board->to_server, id, code, error);
    else
        frame_append_empty_result(&board->to_server, id);
    dialogue_end_message(dialogue, &board->to_server, start);
    board->kind = GATEWAY_REPLACE;
}

static int deny(struct dialogue *dialogue, const struct hearing *hearing, enum mcp_verdict verdict,
                const char *denial)
{
    struct discovery *discovery = &dialogue->board->discovery;
    const struct frame *frame = &hearing->client.frame;
    bool is_of_http = !hearing->questions[hearing->permitted_count].method;
    AUTO_FREE char *message = gates_describe_denial(hearing, discovery, verdict, denial);
    if (!is_of_http && !frame->method) {
        replace_reply(dialogue, frame->id, RPC_DENIED, message);
        return 0;
    }
    if (!is_of_http && frame_calls(frame, "tools/list"))
        discovery_note_denied_listing(discovery);
    bool is_unlisted = verdict == MCP_NOT_IN_CATALOG && !dialogue->is_remote;
    return turn_down(dialogue, hearing, is_unlisted ? RPC_NOT_IN_CATALOG : RPC_DENIED, message);
}

static void await_reply(struct dialogue *dialogue, const struct hearing *hearing)
{
    const struct frame *frame = &hearing->client.frame;
    struct awaited_list *waiting = &dialogue->tracker->client_requests;
    /* A request whose exchange has failed is sent again, and has one result. */
    struct awaited *earlier = awaited_find(waiting, dialogue->session, frame->id_key);
    if (earlier && earlier->is_cancelled && awaited_is_same_call(earlier, &hearing->client))
        awaited_remove(waiting, earlier);
    struct awaited *request = awaited_add_from_client(waiting, dialogue->session, &hearing->client);
    request->connection = dialogue->number;
    request->is_own = hearing->is_own;
    /* A tool may rightly take hours, so only the client can say when a call is overdue. */
    int64_t now_ms = dialogue->board->now_ms;
    request->deadline_ms = frame_calls(frame, "initialize")   ? now_ms + DIALOGUE_HANDSHAKE_WAIT_MS
                           : frame_calls(frame, "tools/list") ? now_ms + MCP_PAGE_WAIT_MS
                                                              : INT64_MAX;
}

static void forward(struct dialogue *dialogue, const struct hearing *hearing)
{
    struct switchboard *board = dialogue->board;
    const struct client_frame *client = &hearing->client;
    const struct frame *frame = &client->frame;
    /* The reply to a ping is not decided, so it may carry nothing. */
    if (!frame->method && strings_contain(&hearing->answered, "ping")) {
        replace_reply(dialogue, frame->id, 0, NULL);
        return;
    }
    const char *name = client->tool ?: client->prompt ?: client->uri.sent;
    if (frame->method && (frame->id_key || (name && dialogue->is_remote)))
        await_reply(dialogue, hearing);
    if (frame_calls(frame, "initialize"))
        dialogue->phase = PHASE_INITIALIZING;
    if (frame_calls(frame, "notifications/initialized") && !frame->id_key)
        dialogue->phase = PHASE_READY;
    /* After an inquiry, the gateway has Box's own message in the place of this one. */
    bool is_replaced = client->replaced.len > 0 || dialogue->inquiry.requests_sent > 0;
    board->kind = hearing->is_own ? GATEWAY_ASK_FIRST
                  : is_replaced   ? GATEWAY_REPLACE
                                  : GATEWAY_PASS;
    if (dialogue->is_remote) {
        board->method = string_copy(frame->method ?: "");
        board->name = string_copy(name ?: "");
    }
    size_t start = board->to_server.len;
    if (!dialogue->is_remote || board->kind != GATEWAY_PASS)
        client_frame_append(&board->to_server, client);
    dialogue_end_message(dialogue, &board->to_server, start);
}

static int hold(struct dialogue *dialogue, struct hearing **hearing)
{
    size_t bytes = 0;
    for (size_t i = 0; i < dialogue->held_count; i++)
        bytes += dialogue->held[i]->client.frame.text.len;
    if (dialogue->held_count == AWAITED_MAX || bytes > DIALOGUE_HELD_BYTES_MAX)
        return turn_down(dialogue, *hearing, RPC_INVALID_REQUEST,
                         "too many MCP messages wait for a decision");
    *(struct hearing **)memory_append(&dialogue->held, &dialogue->held_count, sizeof(void *)) =
        take_ptr(hearing);
    return 0;
}

/* Asks the questions that are left. It takes *hearing if that has to wait. */
static int proceed(struct dialogue *dialogue, struct hearing **hearing)
{
    if ((*hearing)->is_cancelled)
        return turn_down(dialogue, *hearing, RPC_DENIED, "the MCP client cancelled the request");
    for (; (*hearing)->permitted_count < (*hearing)->question_count;
         (*hearing)->permitted_count++) {
        AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_BYTES_MAX);
        (*hearing)->ticket = ++dialogue->board->tickets_issued;
        enum mcp_verdict verdict = gates_ask(*hearing, &dialogue->board->discovery, &denial);
        if (verdict == MCP_PENDING)
            return hold(dialogue, hearing);
        if (verdict != MCP_PERMITTED)
            return deny(dialogue, *hearing, verdict, buffer_string(&denial));
    }
    forward(dialogue, *hearing);
    return 0;
}

int dialogue_take_verdict(struct dialogue *dialogue, int64_t ticket, enum mcp_verdict verdict,
                          const char *denial)
{
    for (size_t i = 0; i < dialogue->held_count; i++) {
        if (dialogue->held[i]->ticket != ticket || verdict == MCP_PENDING)
            continue;
        AUTO_HEARING struct hearing *hearing = take_held(dialogue, i);
        if (verdict != MCP_PERMITTED)
            return deny(dialogue, hearing, verdict, denial);
        hearing->permitted_count++;
        return proceed(dialogue, &hearing);
    }
    return 0;
}

static const char *find_stdio_misuse(const struct dialogue *dialogue,
                                     const struct client_frame *client)
{
    const struct frame *frame = &client->frame;
    const struct awaited_list *waiting = &dialogue->tracker->client_requests;
    if (awaited_find(waiting, dialogue->session, frame->id_key) ||
        find_held(dialogue, frame->id_key) < dialogue->held_count)
        return "the MCP client reused an in-flight request id";
    if (frame->id_key && awaited_count_uncancelled(waiting) + dialogue->held_count >= AWAITED_MAX)
        return "the MCP client has 1024 requests in flight already";
    if (frame_calls(frame, "initialize") && (dialogue->phase != PHASE_NEW || !frame->id_key))
        return "initialize is not valid in this connection phase";
    if (frame_calls(frame, "tools/list") && dialogue->phase != PHASE_READY && !client->is_stateless)
        return "tools/list requires an initialized MCP connection";
    return NULL;
}

/* Since the revision of 2026-07-28, a server that wants input ends the call with a request for it,
 * and the client repeats the call with its answers. Each such request allows one repetition. */
static bool match_paused_call(struct awaited_list *paused, struct hearing *hearing)
{
    const struct client_frame *client = &hearing->client;
    struct awaited *found = NULL;
    for (size_t i = 0; client->is_repeated && i < paused->count && !hearing->continues_call; i++) {
        struct awaited *call = &paused->items[i];
        if (!awaited_is_same_call(call, client) || !text_equal(call->state, client->state ?: ""))
            continue;
        found = call;
        hearing->continues_call =
            call->arguments && slice_is(client->arguments_text, call->arguments);
    }
    if (!found)
        return !client->has_answers;
    strings_extend(&hearing->answered, &found->inputs, 0);
    awaited_remove(paused, found);
    return true;
}

/* The server gets the cancellation first, and would ignore it. Over HTTP the request waits in
 * another exchange of the session, which still needs an answer. */
static void cancel_held(struct dialogue *dialogue, const struct frame *frame)
{
    const struct switchboard *board = dialogue->board;
    AUTO_FREE char *id_key =
        dialogue_note_cancellation(dialogue, &dialogue->tracker->client_requests, frame);
    for (size_t i = 0; id_key && i < board->dialogue_count; i++) {
        struct dialogue *holder = board->dialogues[i];
        size_t index = find_held(holder, id_key);
        if (index == holder->held_count || holder->held[index]->is_own ||
            !text_equal(holder->session, dialogue->session))
            continue;
        if (holder->is_remote)
            holder->held[index]->is_cancelled = true;
        else
            hearing_free(&(struct hearing *){ take_held(holder, index) });
    }
}

static int hear_request(struct dialogue *dialogue, struct hearing **address)
{
    struct hearing *hearing = *address;
    const struct client_frame *client = &hearing->client;
    const struct frame *frame = &client->frame;
    struct switchboard *board = dialogue->board;
    struct awaited_list *waiting = &dialogue->tracker->client_requests;
    if (dialogue->is_remote) {
        /* The call's result would pass for the other request's. Sending it again is no reuse. */
        const struct awaited *earlier = awaited_find(waiting, dialogue->session, frame->id_key);
        if (*dialogue->session && earlier && awaited_is_call(earlier) &&
            !awaited_is_same_call(earlier, client))
            return refuse(dialogue, -EBADMSG, "it reuses the id of a call that has had no reply");
    } else {
        const char *misuse = find_stdio_misuse(dialogue, client);
        if (misuse)
            return turn_down(dialogue, hearing, RPC_INVALID_REQUEST, misuse);
        if (frame_calls(frame, "notifications/initialized") && dialogue->phase < PHASE_ANSWERED)
            return refuse(
                dialogue, -EPROTO,
                "notifications/initialized came before the server had answered initialize");
    }
    cancel_held(dialogue, frame);
    const char *problem = client->params_problem;
    if (!problem && !match_paused_call(&board->paused_calls, hearing))
        problem = "`inputResponses` answers no request of the server";
    if (problem)
        return dialogue->is_remote ? refuse(dialogue, -EBADMSG, problem)
                                   : turn_down(dialogue, hearing, RPC_INVALID_PARAMS, problem);
    gates_list_questions(hearing, dialogue->is_remote);

    bool can_list = dialogue->is_remote || dialogue->phase == PHASE_READY || client->is_stateless;
    hearing->awaits_catalog = client->tool && can_list && !board->discovery.is_settled;
    if (hearing->awaits_catalog && dialogue->inquiry.step == INQUIRY_OVER)
        inquiry_begin_for_call(&dialogue->inquiry, client);
    return hearing->awaits_catalog ? hold(dialogue, address) : proceed(dialogue, address);
}

static int hear_reply(struct dialogue *dialogue, struct hearing **hearing)
{
    struct awaited_list *asked = &dialogue->tracker->server_requests;
    struct awaited *request =
        awaited_find(asked, dialogue->session, (*hearing)->client.frame.id_key);
    if (!request)
        return refuse(dialogue, -EBADMSG, "it answers no request of the server");
    strings_add(&(*hearing)->answered, request->method);
    awaited_remove(asked, request);
    gates_list_questions(*hearing, dialogue->is_remote);
    return proceed(dialogue, hearing);
}

static int hear(struct dialogue *dialogue, struct slice text, bool is_own)
{
    AUTO_HEARING struct hearing *hearing = NEW(struct hearing);
    hearing->is_own = is_own;
    hearing->text = memcpy(memory_zeroed(text.len + 1, 1), text.ptr, text.len);
    const struct frame *frame = &hearing->client.frame;
    struct error err;
    int r = client_frame_read(slice_of(hearing->text, text.len), &hearing->client, &err);
    if (r < 0)
        return refuse(dialogue, r, err.text);
    if (!dialogue->is_remote && !frame->is_2_0)
        return refuse(dialogue, -EBADMSG, "it lacks \"jsonrpc\":\"2.0\"");
    if (!dialogue->is_remote && frame->id.len > 0 && !frame->id_key)
        return refuse(dialogue, -EBADMSG, "its id is neither a string nor a number");
    return frame->method ? hear_request(dialogue, &hearing) : hear_reply(dialogue, &hearing);
}

/* A message that an honest client can send, one past a limit or with a broken character, fails
 * alone. Any other refusal ends the connection. */
int dialogue_hear_line(struct dialogue *dialogue)
{
    struct switchboard *board = dialogue->board;
    const struct buffer *line = &dialogue->from_client.line;
    int r = line->overflowed ? refuse(dialogue, -E2BIG, "it is larger than 16 MiB")
                             : hear(dialogue, buffer_slice(line), false);
    if (r == 0 || r == -EPERM)
        return r;
    struct slice outline = lines_outline(&dialogue->from_client);
    struct slice id = json_text_member(outline, "id"), none = slice_of("", 0);
    AUTO_FREE char *key = frame_key_of_id(id);
    bool is_request = json_text_member(outline, "method").len > 0;
    struct awaited_list *asked = &dialogue->tracker->server_requests;
    struct awaited *answered = is_request ? NULL : awaited_find(asked, dialogue->session, key);
    if (answered) {
        replace_reply(dialogue, id, RPC_INVALID_REQUEST, board->refusal.text);
        awaited_remove(asked, answered);
    } else {
        dialogue_say_error(dialogue, &board->to_client, is_request && key ? id : none,
                           RPC_INVALID_REQUEST, board->refusal.text);
    }
    return r == -E2BIG || r == -EILSEQ ? 0 : r;
}

int dialogue_hear_body(struct dialogue *dialogue, const char *path, struct slice body)
{
    if (body.len > 0 && !oauth_is_request(path, body))
        return hear(dialogue, body, false);
    AUTO_HEARING struct hearing *hearing = NEW(struct hearing);
    gates_list_questions(hearing, true);
    return proceed(dialogue, &hearing);
}

int dialogue_pursue_inquiry(struct dialogue *dialogue)
{
    struct switchboard *board = dialogue->board;
    struct inquiry *inquiry = &dialogue->inquiry;
    int r = 0;
    /* An HTTP exchange carries one message. */
    for (char *text; r == 0 && !(dialogue->is_remote && board->kind == GATEWAY_ASK_FIRST) &&
                     (text = inquiry_compose(inquiry, dialogue->is_remote, dialogue->number));
         free(text))
        r = hear(dialogue, slice_of_string(text), true);
    for (size_t i = 0; r == 0 && inquiry->step == INQUIRY_OVER && i < dialogue->held_count; i++) {
        if (!dialogue->held[i]->awaits_catalog)
            continue;
        AUTO_HEARING struct hearing *hearing = take_held(dialogue, i--);
        hearing->awaits_catalog = false;
        r = proceed(dialogue, &hearing);
    }
    if (r < 0 || !dialogue->has_no_client || !*dialogue->inquiry_failure.text)
        return r;
    if (inquiry->handshake_refusal)
        error_prepend(&dialogue->inquiry_failure,
                      "initialize was refused (%.1000s), and without it",
                      inquiry->handshake_refusal);
    return error_set(&board->refusal, -EPROTO, "%s", dialogue->inquiry_failure.text);
}

void dialogue_give_up(struct dialogue *dialogue, int code, const char *why)
{
    struct buffer *out = &dialogue->board->to_client;
    struct awaited_list *waiting = &dialogue->tracker->client_requests;
    for (size_t i = 0; i < waiting->count; i++) {
        struct awaited *request = &waiting->items[i];
        if (request->connection != dialogue->number)
            continue;
        if (!request->is_cancelled && !request->is_own && !dialogue->is_remote)
            dialogue_say_error(dialogue, out, slice_of_string(request->id), code, why);
        /* A remote reply may still come on another stream, but is the first to be forgotten. */
        request->is_cancelled = true;
    }
    while (dialogue->held_count > 0) {
        AUTO_HEARING struct hearing *hearing = take_held(dialogue, 0);
        const struct frame *frame = &hearing->client.frame;
        if (frame->method && frame->id_key && !hearing->is_own)
            dialogue_say_error(dialogue, out, frame->id, code, why);
    }
}
