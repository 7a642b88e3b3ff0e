#include "mcp/listing.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

static int add_tools(struct listing *listing, const json_t *tools, struct error *err)
{
    if (!json_is_array(tools))
        return error_set(err, -EBADMSG, "the reply has no `result.tools`");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        const char *name = json_plain_string(json_object_get(tool, "name"));
        if (!name || !*name)
            return error_set(err, -EBADMSG, "a tool has no name");
        if (json_object_get(listing->tools, name))
            return error_set(err, -EBADMSG, "the tool \"%.200s\" is listed twice", name);
        json_object_set(listing->tools, name, json_object_get(tool, "inputSchema") ?: json_null());
    }
    return 0;
}

static int add_definitions(struct listing *listing, json_t *definitions, struct error *err)
{
    const char *name;
    json_t *schema;
    json_object_foreach(definitions, name, schema)
    {
        const json_t *earlier = json_object_get(listing->definitions, name);
        if (earlier && !json_equal(earlier, schema))
            return error_set(err, -EBADMSG, "two pages define `$defs.%.200s` differently", name);
        json_object_set(listing->definitions, name, schema);
    }
    return 0;
}

static int add_cursor(struct listing *listing, const json_t *json, struct error *err)
{
    const char *cursor = json_plain_string(json);
    listing->is_whole = !json || json_is_null(json) ||
                        (cursor && !*cursor && strings_contain(&listing->cursors, ""));
    if (listing->is_whole)
        return 0;
    if (!cursor)
        return error_set(err, -EBADMSG, "`nextCursor` is not a string");
    if (strings_contain(&listing->cursors, cursor))
        return error_set(err, -EBADMSG, "a `nextCursor` is repeated");
    strings_add(&listing->cursors, cursor);
    if (listing->cursors.count == LISTING_PAGES_MAX)
        return error_set(err, -E2BIG, "the list has more than %d pages", LISTING_PAGES_MAX);
    return 0;
}

int listing_add_page(struct listing *listing, const struct frame *reply, struct error *err)
{
    if (!listing->tools)
        *listing = (struct listing){ .tools = json_object(),
                                     .definitions = json_object(),
                                     .reading = { JSON_VALUES_MAX, .mends_surrogates = true } };
    /* An empty cursor is a cursor. But some servers write one for none, and then refuse it or
     * start again. */
    bool may_be_past_end = text_equal(listing_next_cursor(listing) ?: "none", "");
    if (may_be_past_end && reply->error.len > 0) {
        listing->is_whole = true;
        return 0;
    }
    if (reply->error.len > 0) {
        AUTO_FREE char *message = json_text_string(json_text_member(reply->error, "message"));
        return error_set(err, -EBADMSG, "the server answered with an error: %.200s", message ?: "");
    }
    if (reply->text.len > LISTING_BYTES_MAX - listing->bytes)
        return error_set(err, -E2BIG, "the list is larger than %zu MiB", LISTING_BYTES_MAX / MIB);
    listing->bytes += reply->text.len;

    AUTO_JSON json_t *result = NULL;
    int r = json_text_read(reply->result, &listing->reading, &result, err);
    if (r < 0)
        return error_wrap(err, r, "the list cannot be read");
    const json_t *tools = json_object_get(result, "tools");
    const char *first = json_plain_string(json_object_get(json_array_get(tools, 0), "name"));
    if (may_be_past_end && json_object_get(listing->tools, first)) {
        listing->is_whole = true;
        return 0;
    }
    if ((r = add_tools(listing, tools, err)) < 0 ||
        (r = add_definitions(listing, json_object_get(result, "$defs"), err)) < 0)
        return r;
    return add_cursor(listing, json_object_get(result, "nextCursor"), err);
}

void listing_done(struct listing *listing)
{
    json_decref(listing->tools);
    json_decref(listing->definitions);
    strings_done(&listing->cursors);
    *listing = (struct listing){ 0 };
}

const char *listing_next_cursor(const struct listing *listing)
{
    return listing->cursors.count ? listing->cursors.items[listing->cursors.count - 1] : NULL;
}

bool listing_equal(const struct listing *a, const struct listing *b)
{
    return json_equal(a->tools, b->tools) && json_equal(a->definitions, b->definitions);
}

bool listing_is_unsupported(const struct frame *reply)
{
    return slice_is(json_text_member(reply->error, "code"), "-32601");
}

bool listing_is_unoffered(const struct frame *reply)
{
    struct slice tools = json_text_member(json_text_member(reply->result, "capabilities"), "tools");
    return reply->error.len == 0 && (tools.len == 0 || slice_is(tools, "null"));
}
