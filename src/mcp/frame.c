#include "mcp/frame.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/otlp/emit.h"

enum envelope_member {
    MEMBER_VERSION,
    MEMBER_ID,
    MEMBER_METHOD,
    MEMBER_PARAMS,
    MEMBER_RESULT,
    MEMBER_ERROR,
    MEMBER_COUNT
};

static const char *const envelope_names[MEMBER_COUNT + 1] = { "jsonrpc", "id",     "method",
                                                              "params",  "result", "error" };

static int split(struct slice text, struct slice members[MEMBER_COUNT], struct error *err)
{
    int r = json_text_check(text, err);
    if (r < 0)
        return r;
    uint8_t first = slice_trim(text).ptr[0];
    if (first != '{')
        return error_set(err, -EBADMSG, first == '[' ? "it is a batch" : "it is not an object");
    struct scanner scanner = { .rest = text };
    struct slice key;
    for (scan_enter_object(&scanner); scan_next_member(&scanner, &key);) {
        struct slice value = scan_value(&scanner);
        for (size_t i = 0; i < MEMBER_COUNT; i++) {
            if (!json_text_key_is(key, envelope_names[i]))
                continue;
            if (members[i].len > 0)
                return error_set(err, -EBADMSG, "it has a duplicate key");
            members[i] = value;
        }
    }
    return 0;
}

char *frame_key_of_id(struct slice id)
{
    if (id.len == 0 || id.len > FRAME_ID_MAX)
        return NULL;
    if (id.ptr[0] == '"') {
        AUTO_FREE char *content = json_text_string(id);
        return content ? string_format("\"%s", content) : NULL;
    }
    if (id.ptr[0] != '-' && !isdigit(id.ptr[0]))
        return NULL;
    /* A server may hold the number as a double, and answer 1.0 with 1, or -0 with 0. */
    AUTO_FREE char *digits = slice_copy(id);
    return string_format("%.17g", strtod(digits, NULL) + 0.0);
}

int frame_read(struct slice text, struct frame *frame, struct error *err)
{
    struct slice members[MEMBER_COUNT] = { 0 };
    int r = split(text, members, err);
    if (r < 0)
        return r;
    if (members[MEMBER_ID].len > FRAME_ID_MAX || members[MEMBER_METHOD].len > FRAME_FIELD_MAX)
        return error_set(err, -E2BIG, "its id is longer than %d bytes, or its method than %d",
                         FRAME_ID_MAX, FRAME_FIELD_MAX);
    *frame = (struct frame){ .text = text,
                             .id = members[MEMBER_ID],
                             .params = members[MEMBER_PARAMS],
                             .result = members[MEMBER_RESULT],
                             .error = members[MEMBER_ERROR],
                             .method = json_text_string(members[MEMBER_METHOD]),
                             .id_key = frame_key_of_id(members[MEMBER_ID]),
                             .is_2_0 = json_text_string_is(members[MEMBER_VERSION], "2.0") };
    if (slice_is(frame->error, "null"))
        frame->error.len = 0;
    bool is_reply = frame->result.len > 0 || frame->error.len > 0;
    if (is_reply && members[MEMBER_METHOD].len > 0)
        return error_set(err, -EBADMSG, "it is both a request and a reply");
    return is_reply || frame->method ? 0 : error_set(err, -EBADMSG, "it has no string `method`");
}

void frame_done(struct frame *frame)
{
    free(frame->method);
    free(frame->id_key);
}

bool frame_may_hold_result(struct slice text)
{
    /* Some readers also take the key in another case, with a long s, or in UTF-16. */
    static const char *const marks[] = { "result", "\\u", "\xc5\xbf" };
    AUTO_FREE char *copy = slice_copy(text);
    bool may = strlen(copy) < text.len;
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        may = may || strcasestr(copy, marks[i]);
    return may;
}

bool frame_take_from_batch(struct scanner *batch, struct slice *ret)
{
    struct error ignored;
    if (batch->depth == 0 && batch->rest.len > 0) {
        *ret = batch->rest;
        if (scan_peek(batch) != '[' || json_text_check(*ret, &ignored) < 0) {
            batch->rest.len = 0;
            return true;
        }
        scan_enter_list(batch);
    }
    if (!scan_next_element(batch))
        return false;
    *ret = scan_value(batch);
    return true;
}

bool frame_calls(const struct frame *frame, const char *method)
{
    return frame->method && text_equal(frame->method, method);
}

static void append_reply_head(struct buffer *out, struct slice id)
{
    if (id.len == 0)
        id = slice_of_string("null");
    buffer_append_string(out, "{\"jsonrpc\":\"2.0\",\"id\":");
    buffer_append(out, id.ptr, id.len);
}

void frame_append_empty_result(struct buffer *out, struct slice id)
{
    append_reply_head(out, id);
    buffer_append_string(out, ",\"result\":{}}");
}

void frame_append_error(struct buffer *out, struct slice id, int code, const char *message)
{
    append_reply_head(out, id);
    buffer_printf(out, ",\"error\":{\"code\":%d,\"message\":", code);
    emit_string(out, slice_of_string(message));
    buffer_append_string(out, "}}");
}

/* Go's JSON decoder matches keys in any case, so such a server would read "Name" where Box reads
 * "name". */
static int refuse_lookalikes(json_t *object, const char *const *names, struct error *err)
{
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        for (const char *const *name = names; *name; name++)
            if (!text_equal(key, *name) &&
                text_equal_folded(slice_of_string(key), slice_of_string(*name)))
                return error_set(err, -EBADMSG, "it has `%s` spelled in another case", *name);
    }
    return 0;
}

bool frame_has_envelope_key(json_t *object)
{
    struct error ignored;
    for (size_t i = 0; i < MEMBER_COUNT; i++)
        if (json_object_get(object, envelope_names[i]))
            return true;
    return refuse_lookalikes(object, envelope_names, &ignored) < 0;
}

static int read_field(json_t *params, const char *name, const char **ret, struct error *err)
{
    const char *text = json_plain_string(json_object_get(params, name));
    if (!text || !*text)
        return error_set(err, -EBADMSG, "it needs a string in `params.%s`", name);
    if (strlen(text) > FRAME_FIELD_MAX)
        return error_set(err, -E2BIG, "`params.%s` is longer than %d bytes", name, FRAME_FIELD_MAX);
    *ret = text;
    return refuse_lookalikes(
        params, (const char *const[]){ name, "arguments", "inputResponses", "requestState", NULL },
        err);
}

static int read_tool_call(struct client_frame *client, json_t *params, struct error *err)
{
    const json_t *arguments = client->arguments = json_object_get(params, "arguments");
    /* A server might take a string or a list apart. Some languages write {} as an empty one. */
    bool is_empty = json_is_array(arguments) ? json_array_size(arguments) == 0
                                             : slice_is(client->arguments_text, "\"\"");
    if (is_empty) {
        client->replaced = client->arguments_text;
        buffer_append_string(&client->replacement, "{}");
    } else if (arguments && !json_is_object(arguments) && !json_is_null(arguments)) {
        client->params_problem = "tools/call arguments must be an object";
    }
    return read_field(params, "name", &client->tool, err);
}

static int read_resource(struct client_frame *client, json_t *params, struct error *err)
{
    const char *uri;
    int r = read_field(params, "uri", &uri, err);
    if (r < 0)
        return r;
    if (!uri_read(uri, &client->uri))
        return error_set(err, -EBADMSG, "`params.uri` is not a valid URI");
    if (!text_equal(client->uri.sent, uri)) {
        client->replaced = json_text_member(client->frame.params, "uri");
        emit_string(&client->replacement, slice_of_string(client->uri.sent));
    }
    return 0;
}

static int read_listing(struct client_frame *client, json_t *params, struct error *err)
{
    const json_t *cursor = json_object_get(params, "cursor");
    if (params && !json_is_object(params) && !json_is_null(params))
        client->params_problem = "tools/list params must be an object";
    else if (cursor && !json_is_string(cursor) && !json_is_null(cursor))
        client->params_problem = "tools/list cursor must be a string or null";
    else if (json_string_length(cursor) > 0)
        return read_field(params, "cursor", &client->cursor, err);
    client->cursor = json_string_value(cursor);
    return refuse_lookalikes(params, (const char *const[]){ "cursor", NULL }, err);
}

int client_frame_read(struct slice text, struct client_frame *client, struct error *err)
{
    client->replacement = buffer_with_limit(FRAME_BYTES_MAX);
    struct json_reading reading = { .values_left = JSON_VALUES_MAX };
    int r;
    if ((r = frame_read(text, &client->frame, err)) < 0 ||
        (r = json_text_read(text, &reading, &client->json, err)) < 0 ||
        (r = refuse_lookalikes(client->json, envelope_names, err)) < 0)
        return r;

    json_t *params = json_object_get(client->json, "params");
    const json_t *meta = client->meta = json_object_get(params, "_meta");
    const json_t *answers = json_object_get(params, "inputResponses");
    client->state = json_plain_string(json_object_get(params, "requestState"));
    client->has_answers = json_object_size(answers) > 0;
    client->is_repeated = answers || client->state;
    client->arguments_text = json_text_member(client->frame.params, "arguments");
    client->traceparent = json_plain_string(json_object_get(meta, "traceparent"));
    client->is_stateless = json_object_get(meta, "io.modelcontextprotocol/protocolVersion");
    if (frame_calls(&client->frame, "tools/call"))
        return read_tool_call(client, params, err);
    if (frame_calls(&client->frame, "prompts/get"))
        return read_field(params, "name", &client->prompt, err);
    if (frame_calls(&client->frame, "resources/read"))
        return read_resource(client, params, err);
    return frame_calls(&client->frame, "tools/list") ? read_listing(client, params, err) : 0;
}

void client_frame_done(struct client_frame *client)
{
    frame_done(&client->frame);
    json_decref(client->json);
    uri_readings_done(&client->uri);
    buffer_done(&client->replacement);
}

void client_frame_append(struct buffer *out, const struct client_frame *client)
{
    struct slice rest = client->frame.text;
    if (client->replaced.len > 0) {
        struct slice before = slice_take_up_to(&rest, (size_t)(client->replaced.ptr - rest.ptr));
        slice_take_up_to(&rest, client->replaced.len);
        buffer_append(out, before.ptr, before.len);
        buffer_append(out, client->replacement.data, client->replacement.len);
    }
    buffer_append(out, rest.ptr, rest.len);
}
