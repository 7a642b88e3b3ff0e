#include "mcp/dialogue.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "mcp/gates.h"
#include "mcp/listing.h"

#define REFUSED "MCP frame refused"

void dialogue_init(struct dialogue *dialogue, struct mcp_server *server, struct buffer *to_client,
                   struct buffer *to_server)
{
    static _Atomic int64_t begun;
    *dialogue =
        (struct dialogue){ .server = server, .to_client = to_client, .to_server = to_server };
    snprintf(dialogue->connection, sizeof(dialogue->connection), "%" PRId64, ++begun);
}

void dialogue_done(struct dialogue *dialogue)
{
    discovery_forget_connection(dialogue->server, dialogue->connection);
    awaited_list_done(&dialogue->client_requests);
    awaited_list_done(&dialogue->server_requests);
}

/* A carriage return is white space to JSON, but ends the line for Python's readers, which could
 * then find a second message inside the one that was decided. */
static void end_line(struct buffer *out, size_t start)
{
    for (uint8_t *at;
         start < out->len && (at = memchr(out->data + start, '\r', out->len - start));) {
        *at = ' ';
        start = (size_t)(at - out->data);
    }
    buffer_append_byte(out, '\n');
}

static void say_error(struct dialogue *dialogue, struct slice id, int code, const char *message)
{
    frame_append_error(dialogue->to_client, id, code, message);
    buffer_append_byte(dialogue->to_client, '\n');
}

/* With no id there is nothing to answer, and only the end of the connection tells the client. */
static int turn_down(struct dialogue *dialogue, const struct frame *frame, int code,
                     const char *message, struct error *err)
{
    if (!frame->id_key)
        return error_set(err, -EPERM, "%s", message);
    say_error(dialogue, frame->id, code, message);
    return 0;
}

static int hear_reply(struct dialogue *dialogue, const struct client_frame *client,
                      struct error *err)
{
    struct awaited *request =
        awaited_find(&dialogue->server_requests, dialogue->connection, client->frame.id_key);
    if (!request)
        return error_set(err, -EBADMSG, REFUSED ": it answers no request of the server");
    size_t start = dialogue->to_server->len;
    if (gates_pass_reply(dialogue->server, client, request->method, (struct record_details){ 0 },
                         dialogue->to_server))
        client_frame_append(dialogue->to_server, client);
    end_line(dialogue->to_server, start);
    awaited_remove(&dialogue->server_requests, request);
    return 0;
}

static const char *find_misuse(const struct dialogue *dialogue, const struct client_frame *client)
{
    const struct frame *frame = &client->frame;
    const struct awaited_list *waiting = &dialogue->client_requests;
    if (awaited_find(waiting, dialogue->connection, frame->id_key))
        return "the MCP client reused an in-flight request id";
    if (frame->id_key && awaited_count_uncancelled(waiting) == AWAITED_MAX)
        return "the MCP client has 1024 requests in flight already";
    if (frame_calls(frame, "initialize") && (dialogue->phase != PHASE_NEW || !frame->id_key))
        return "initialize is not valid in this connection phase";
    if (frame_calls(frame, "tools/list") && dialogue->phase != PHASE_READY && !client->is_stateless)
        return "tools/list requires an initialized MCP connection";
    return NULL;
}

static void note_cancellation(const struct dialogue *dialogue, struct awaited_list *requests,
                              const struct frame *frame)
{
    if (!frame_calls(frame, "notifications/cancelled"))
        return;
    AUTO_FREE char *key = frame_key_of_id(json_text_member(frame->params, "requestId"));
    struct awaited *request = awaited_find(requests, dialogue->connection, key);
    if (request)
        request->is_cancelled = true;
}

static int hear_notification(struct dialogue *dialogue, const struct frame *frame,
                             struct error *err)
{
    if (frame_calls(frame, "notifications/initialized")) {
        if (dialogue->phase < PHASE_ANSWERED)
            return error_set(err, -EPROTO,
                             REFUSED ": notifications/initialized came before the server had "
                                     "answered initialize");
        dialogue->phase = PHASE_READY;
    }
    note_cancellation(dialogue, &dialogue->client_requests, frame);
    return 0;
}

/* A tool may rightly take hours, so only the client can say when a call is overdue. */
static int64_t deadline_of(const struct frame *request, int64_t now_ms)
{
    if (frame_calls(request, "initialize"))
        return now_ms + DIALOGUE_HANDSHAKE_WAIT_MS;
    return frame_calls(request, "tools/list") ? now_ms + LISTING_PAGE_WAIT_MS : INT64_MAX;
}

static int forward(struct dialogue *dialogue, const struct client_frame *client, int64_t now_ms,
                   struct error *err)
{
    const struct frame *frame = &client->frame;
    if (frame->id_key) {
        struct awaited *request =
            awaited_add_from_client(&dialogue->client_requests, dialogue->connection, client);
        request->mark = deadline_of(frame, now_ms);
    } else if (hear_notification(dialogue, frame, err) < 0) {
        return -EPROTO;
    }
    if (frame_calls(frame, "initialize"))
        dialogue->phase = PHASE_INITIALIZING;
    size_t start = dialogue->to_server->len;
    client_frame_append(dialogue->to_server, client);
    end_line(dialogue->to_server, start);
    return 0;
}

static int hear_request(struct dialogue *dialogue, const struct client_frame *client,
                        int64_t now_ms, struct error *err)
{
    const struct frame *frame = &client->frame;
    const char *misuse = find_misuse(dialogue, client);
    if (misuse)
        return turn_down(dialogue, frame, RPC_INVALID_REQUEST, misuse, err);
    if (client->listing_problem)
        return turn_down(dialogue, frame, RPC_INVALID_PARAMS, client->listing_problem, err);
    if (!gates_apply(dialogue->server, frame, frame->method))
        return forward(dialogue, client, now_ms, err);

    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    enum tool_verdict verdict = gates_decide(dialogue->server, client, frame->method,
                                             (struct record_details){ 0 }, &denial);
    if (verdict == TOOL_PERMITTED)
        return forward(dialogue, client, now_ms, err);
    if (verdict == TOOL_DENIED_BY_OVERTURN || !frame->id_key)
        return turn_down(dialogue, frame, RPC_NOT_IN_CATALOG, buffer_string(&denial), err);
    gates_append_denial(dialogue->to_client, frame->id, buffer_string(&denial), frame->method);
    buffer_append_byte(dialogue->to_client, '\n');
    return 0;
}

int dialogue_hear_client(struct dialogue *dialogue, struct slice line, int64_t now_ms,
                         struct error *err)
{
    if (slice_trim(line).len == 0)
        return 0;
    AUTO_CLIENT_FRAME struct client_frame client = { 0 };
    const struct frame *frame = &client.frame;
    int r = client_frame_read(line, &client, err);
    if (r == 0 && !frame->is_2_0)
        r = error_set(err, -EBADMSG, "it lacks \"jsonrpc\":\"2.0\"");
    if (r == 0 && frame->id.len > 0 && !frame->id_key)
        r = error_set(err, -EBADMSG, "its id is neither a string nor a number");
    if (r == 0)
        return frame->method ? hear_request(dialogue, &client, now_ms, err)
                             : hear_reply(dialogue, &client, err);
    error_prepend(err, REFUSED);
    say_error(dialogue, frame->method && frame->id_key ? frame->id : slice_of("", 0),
              RPC_INVALID_REQUEST, err->text);
    return r;
}

static int note_server_request(struct dialogue *dialogue, const struct frame *frame,
                               struct error *err)
{
    struct awaited_list *waiting = &dialogue->server_requests;
    struct awaited *same = awaited_find(waiting, dialogue->connection, frame->id_key);
    if (same)
        awaited_remove(waiting, same);
    if (awaited_count_uncancelled(waiting) == AWAITED_MAX)
        return error_set(err, -E2BIG, "MCP server \"%s\" has more than %d requests in flight",
                         dialogue->server->name, AWAITED_MAX);
    awaited_add(waiting, dialogue->connection, frame);
    return 0;
}

static int note_server_reply(struct dialogue *dialogue, const struct frame *frame,
                             struct error *err)
{
    struct awaited *request =
        awaited_find(&dialogue->client_requests, dialogue->connection, frame->id_key);
    /* It could be the result of a call, which the client must not get with no event stored. */
    if (!request)
        return frame->id_key || frame->result.len > 0 ? -ENOMSG : 0;
    if (text_equal(request->method, "initialize"))
        dialogue->phase = frame->error.len > 0 ? PHASE_NEW : PHASE_ANSWERED;
    gates_complete(dialogue->server, request, frame);
    int r = discovery_check(dialogue->server, err);
    if (r == 0)
        awaited_remove(&dialogue->client_requests, request);
    return r;
}

int dialogue_hear_server(struct dialogue *dialogue, struct slice line, struct error *err)
{
    AUTO_FRAME struct frame frame = { 0 };
    int r = frame_read(line, &frame, err);
    if (r == -E2BIG)
        return error_wrap(err, r, "a message of MCP server \"%s\" was refused",
                          dialogue->server->name);
    if (r < 0)
        return -ENOMSG;
    if (!frame.method)
        r = note_server_reply(dialogue, &frame, err);
    else if (frame.id_key)
        r = note_server_request(dialogue, &frame, err);
    else
        note_cancellation(dialogue, &dialogue->server_requests, &frame);
    if (r < 0)
        return r;
    size_t start = dialogue->to_client->len;
    buffer_append(dialogue->to_client, line.ptr, line.len);
    end_line(dialogue->to_client, start);
    return 0;
}

static const struct awaited *find_first_due(const struct dialogue *dialogue)
{
    const struct awaited *first = NULL;
    for (size_t i = 0; i < dialogue->client_requests.count; i++) {
        const struct awaited *request = &dialogue->client_requests.items[i];
        if (!request->is_cancelled && (!first || request->mark < first->mark))
            first = request;
    }
    return first;
}

int64_t dialogue_deadline_ms(const struct dialogue *dialogue)
{
    const struct awaited *first = find_first_due(dialogue);
    return first ? first->mark : INT64_MAX;
}

int dialogue_check_deadline(struct dialogue *dialogue, int64_t now_ms, struct error *err)
{
    const struct awaited *first = find_first_due(dialogue);
    if (!first || now_ms < first->mark)
        return 0;
    if (text_equal(first->method, "tools/list"))
        return discovery_note_overdue(dialogue->server, err);
    return error_set(err, -ETIMEDOUT, "MCP server \"%s\" did not answer initialize within %d s",
                     dialogue->server->name, DIALOGUE_HANDSHAKE_WAIT_MS / 1000);
}

void dialogue_end(struct dialogue *dialogue, const char *why)
{
    struct error failure;
    bool has_failed = discovery_check(dialogue->server, &failure) < 0;
    for (size_t i = 0; i < dialogue->client_requests.count; i++) {
        const struct awaited *request = &dialogue->client_requests.items[i];
        if (!request->is_cancelled)
            say_error(dialogue, slice_of_string(request->id),
                      has_failed ? RPC_DISCOVERY_FAILED : RPC_CONNECTION_ENDED,
                      has_failed ? failure.text : why);
    }
    awaited_list_done(&dialogue->client_requests);
}
