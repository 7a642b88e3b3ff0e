#include "supervisor/peers/remote_mcp.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "mcp/gates.h"
#include "policy/catalog.h"

enum {
    SESSION_ID_MAX = 4096,
    /* More than the gateway has connections. */
    WATCHES_MAX = 65536,
};

/* Requests outlast their exchanges: a reply may come on a stream that is resumed or opened apart.
 */
struct remote_server {
    struct mcp_server *server;
    struct awaited_list client_requests; /* `mark` is the watch on the request's own exchange */
    struct awaited_list server_requests;
};

struct mcp_watch {
    int64_t number;
    size_t server_index;
    char *session;
};

/* One request, and the answer as it takes shape. */
struct hearing {
    struct remote_server *remote;
    const struct remote_mcp_request *request;
    struct client_frame client;
    struct buffer *text, *explanation;
};

void remote_mcp_done(struct remote_mcp *mcp)
{
    for (size_t i = 0; i < mcp->server_count; i++) {
        awaited_list_done(&mcp->servers[i].client_requests);
        awaited_list_done(&mcp->servers[i].server_requests);
    }
    for (size_t i = 0; i < mcp->watch_count; i++)
        free(mcp->watches[i].session);
    free(mcp->servers);
    free(mcp->watches);
}

static struct remote_server *find_server(struct remote_mcp *mcp, const char *name)
{
    for (size_t i = 0; i < mcp->server_count; i++)
        if (text_equal(mcp->servers[i].server->name, name))
            return &mcp->servers[i];
    struct remote_server *remote = ARRAY_APPEND(mcp->servers, mcp->server_count);
    remote->server = discovery_find(mcp->discovery, name);
    return remote;
}

static enum ruling_kind refuse_frame(const struct hearing *hearing, const char *why)
{
    const struct question *http = &hearing->request->http;
    AUTO_FREE char *reason = string_format("MCP frame refused: %s", why);
    enforcer_record_refusal(hearing->remote->server->enforcer, &http->request, &http->details,
                            (struct refusal){ "egress", reason });
    buffer_append_string(hearing->text, "MCP frame refused");
    buffer_append_string(hearing->explanation, reason);
    return RULING_REFUSE;
}

static enum ruling_kind deny(const struct hearing *hearing, const char *gate, const char *denial)
{
    const struct frame *frame = &hearing->client.frame;
    AUTO_FREE char *message = string_format("%s: %s", gate, denial);
    buffer_append_string(hearing->explanation, message);
    if (!frame->is_2_0 || !frame->id_key) {
        buffer_append_string(hearing->text, message);
        return RULING_REFUSE;
    }
    frame_append_error(hearing->text, frame->id, RPC_DENIED, message);
    return RULING_REFUSE_AS_JSON;
}

static char *name_gate(const struct hearing *hearing, enum tool_verdict verdict, const char *denial)
{
    const char *server = hearing->remote->server->name, *tool = hearing->client.tool;
    AUTO_BUFFER struct buffer name = buffer_with_limit(KIB);
    text_append_escaped(
        &name,
        slice_of_string(verdict == TOOL_DENIED_AS_CALL ? hearing->client.frame.method : tool));
    if (verdict == TOOL_DENIED_AS_CALL)
        return string_format("mcp:call gate (server \"%s\" method \"%s\")", server,
                             buffer_string(&name));
    if (verdict == TOOL_DENIED_AS_TOOL) {
        AUTO_FREE char *space = catalog_namespace(server);
        return string_format("per-tool gate (%s::Action::\"%s\")", space, buffer_string(&name));
    }
    if (text_equal(denial, DISCOVERY_NO_CATALOG))
        return string_format("mcp-catalog (server \"%s\")", server);
    return string_format("mcp-catalog (server \"%s\" tool \"%s\")", server, buffer_string(&name));
}

static struct record_details details_of(const struct question *http)
{
    struct record_details details = http->details;
    details.method = http->request.http.method;
    details.host = http->request.http.host;
    details.port = http->request.http.port;
    return details;
}

/* `method` is NULL when there is no message. */
static enum ruling_kind decide(struct hearing *hearing, const char *method)
{
    struct mcp_server *server = hearing->remote->server;
    const struct client_frame *client = &hearing->client;
    struct question http = hearing->request->http;
    bool has_gates = method && gates_apply(server, &client->frame, method);
    http.permit_is_unrecorded = has_gates;
    http.details.traceparent = client->traceparent ?: http.details.traceparent;
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    if (enforcer_decide(server->enforcer, &http, &denial) != VERDICT_PERMIT)
        return deny(hearing, "http:request gate", buffer_string(&denial));
    if (method && !client->frame.method)
        return gates_pass_reply(server, client, method, details_of(&http), hearing->text)
                   ? RULING_PASS
                   : RULING_REPLACE;

    enum tool_verdict verdict =
        has_gates ? gates_decide(server, client, method, details_of(&http), &denial)
                  : TOOL_PERMITTED;
    if (verdict != TOOL_PERMITTED) {
        AUTO_FREE char *gate = name_gate(hearing, verdict, buffer_string(&denial));
        return deny(hearing, gate, buffer_string(&denial));
    }
    if (client->replaced.len == 0)
        return RULING_PASS;
    client_frame_append(hearing->text, client);
    return RULING_REPLACE;
}

static const char *subject_of(const char *tool, const char *prompt, const char *uri)
{
    return tool ?: prompt ?: uri ?: "";
}

/* The call's result would then pass for the other request's. Sending it again is no reuse. */
static bool reuses_id_of_open_call(const struct hearing *hearing)
{
    const struct client_frame *client = &hearing->client;
    const char *session = hearing->request->session;
    const struct awaited *earlier =
        awaited_find(&hearing->remote->client_requests, session, client->frame.id_key);
    return *session && earlier && awaited_is_call(earlier) &&
           !(text_equal(earlier->method, client->frame.method) &&
             text_equal(subject_of(earlier->tool, earlier->prompt, earlier->uri),
                        subject_of(client->tool, client->prompt, client->uri)));
}

static enum ruling_kind hear(struct hearing *hearing)
{
    const struct remote_mcp_request *request = hearing->request;
    const struct frame *frame = &hearing->client.frame;
    struct error err;
    if (strlen(request->session) > SESSION_ID_MAX)
        return refuse_frame(hearing, "its session id is longer than 4096 bytes");
    if (request->body.len == 0)
        return decide(hearing, NULL);
    if (client_frame_read(request->body, &hearing->client, &err) < 0)
        return refuse_frame(hearing, err.text);
    if (frame->method && reuses_id_of_open_call(hearing))
        return refuse_frame(hearing, "it reuses the id of a call that has had no reply");
    if (frame->method)
        return decide(hearing, frame->method);

    struct awaited_list *asked = &hearing->remote->server_requests;
    struct awaited *answered = awaited_find(asked, request->session, frame->id_key);
    if (!answered)
        return refuse_frame(hearing, "it answers no request of the server");
    enum ruling_kind kind = decide(hearing, answered->method);
    if (ruling_permits(&(struct ruling){ .kind = kind }))
        awaited_remove(asked, answered);
    return kind;
}

enum ruling_kind remote_mcp_decide(struct remote_mcp *mcp, const struct remote_mcp_request *request,
                                   struct buffer *text, struct buffer *explanation,
                                   int64_t *ret_watch)
{
    struct hearing hearing = { find_server(mcp, request->server), request, .text = text,
                               .explanation = explanation };
    enum ruling_kind kind = mcp->watch_count < WATCHES_MAX
                                ? hear(&hearing)
                                : refuse_frame(&hearing, "too many exchanges are open");
    if (!text->overflowed && ruling_permits(&(struct ruling){ .kind = kind })) {
        *ret_watch = ++mcp->watches_begun;
        *ARRAY_APPEND(mcp->watches, mcp->watch_count) =
            (struct mcp_watch){ *ret_watch, (size_t)(hearing.remote - mcp->servers),
                                string_copy(request->session) };
        const struct client_frame *client = &hearing.client;
        struct awaited_list *waiting = &hearing.remote->client_requests;
        struct awaited *earlier = awaited_find(waiting, request->session, client->frame.id_key);
        if (earlier && client->frame.method && *request->session && earlier->is_cancelled)
            awaited_remove(waiting, earlier);
        if (client->frame.method &&
            (client->frame.id_key || *subject_of(client->tool, client->prompt, client->uri)))
            awaited_add_from_client(&hearing.remote->client_requests, request->session, client)
                ->mark = *ret_watch;
    }
    client_frame_done(&hearing.client);
    return kind;
}

static struct mcp_watch *find_watch(const struct remote_mcp *mcp, int64_t number)
{
    for (size_t i = mcp->watch_count; i-- > 0;)
        if (mcp->watches[i].number == number)
            return &mcp->watches[i];
    return NULL;
}

static struct awaited *find_own_request(const struct remote_server *remote, int64_t watch)
{
    for (size_t i = remote->client_requests.count; i-- > 0;)
        if (remote->client_requests.items[i].mark == watch)
            return &remote->client_requests.items[i];
    return NULL;
}

/* A result on a request's own exchange answers it, whatever the server has made of the id. */
static struct awaited *find_answered(const struct remote_server *remote,
                                     const struct mcp_watch *watch, const struct frame *reply)
{
    struct awaited *own = find_own_request(remote, watch->number);
    if (own && reply->id_key && text_equal(own->id_key, reply->id_key))
        return own;
    struct awaited *named = awaited_find(&remote->client_requests, watch->session, reply->id_key);
    return named ?: reply->result.len > 0 ? own : NULL;
}

/* Refuses a result that could be a call's, if no event can be stored for it. */
static enum ruling_kind take_reply(struct remote_server *remote, const struct mcp_watch *watch,
                                   const struct frame *reply)
{
    struct awaited *request = find_answered(remote, watch, reply);
    if (!request)
        return reply->result.len > 0 && awaited_has_open_call(&remote->client_requests)
                   ? RULING_REFUSE
                   : RULING_PASS;
    gates_complete(remote->server, request, reply);
    awaited_remove(&remote->client_requests, request);
    return RULING_PASS;
}

static enum ruling_kind inspect(struct remote_server *remote, const struct mcp_watch *watch,
                                struct slice message)
{
    AUTO_FRAME struct frame frame = { 0 };
    struct error ignored;
    int r = frame_read(message, &frame, &ignored);
    if (r == -E2BIG)
        return RULING_REFUSE;
    /* What is no message, such as an error page, is the client's to make sense of. */
    if (r < 0 && frame_may_hold_result(message))
        return take_reply(remote, watch, &(struct frame){ .result = slice_of_string("null") });
    if (r == 0 && !frame.method)
        return take_reply(remote, watch, &frame);
    if (r == 0 && frame.id_key)
        awaited_add(&remote->server_requests, watch->session, &frame);
    return RULING_PASS;
}

enum ruling_kind remote_mcp_inspect(struct remote_mcp *mcp, int64_t number, struct slice message)
{
    const struct mcp_watch *watch = find_watch(mcp, number);
    for (struct scanner batch = { .rest = message };
         watch && frame_take_from_batch(&batch, &message);)
        if (inspect(&mcp->servers[watch->server_index], watch, message) == RULING_REFUSE)
            return RULING_REFUSE;
    return watch ? RULING_PASS : RULING_REFUSE;
}

void remote_mcp_end_watch(struct remote_mcp *mcp, int64_t number)
{
    struct mcp_watch *watch = find_watch(mcp, number);
    if (!watch)
        return;
    /* Its reply may still come on another stream, but is the first to be forgotten. */
    struct awaited *request = find_own_request(&mcp->servers[watch->server_index], number);
    if (request)
        request->is_cancelled = true;
    free(watch->session);
    *watch = mcp->watches[--mcp->watch_count];
}
