/* A conversation, over each transport: a line that starts with `<` is the server's, one that starts
 * with `!` permits what is pending, and any other is the client's. What reaches a stdio server must
 * read back unchanged. */
#include "../unit/mcp/fixture.h"
#include "fuzz.h"

static void check_outcome(void)
{
    struct error err;
    for (struct slice rest = fixture.outcome.to_server; rest.len > 0;) {
        struct slice line = take_line(&rest);
        AUTO_CLIENT_FRAME struct client_frame client = { 0 };
        int r = client_frame_read(line, &client, &err);
        REQUIRE(r == -E2BIG || (r == 0 && client.replaced.len == 0));
        REQUIRE(!memchr(line.ptr, '\r', line.len));
    }
    for (struct slice rest = fixture.outcome.to_client; rest.len > 0;)
        REQUIRE(json_text_check(take_line(&rest), &err) == 0);
}

static void check_against_jansson(struct slice line)
{
    AUTO_JSON json_t *json = json_loadb((const char *)line.ptr, line.len, JSON_DECODE_ANY, NULL);
    struct error err;
    /* Jansson takes a NUL after a number for nothing. */
    REQUIRE(!json || memchr(line.ptr, 0, line.len) || json_text_check(line, &err) != -EBADMSG);
}

static void check_uri(struct slice line)
{
    AUTO_FREE char *text = string_of(line), *once = uri_canonicalize(text);
    AUTO_FREE char *twice = once ? uri_canonicalize(once) : NULL;
    REQUIRE(!once || (twice && text_equal(once, twice)));
    AUTO(uri_readings_done) struct uri_readings given = { 0 }, sent = { 0 };
    REQUIRE(!uri_read(text, &given) ||
            (uri_read(given.sent, &sent) && text_equal(given.decided, sent.decided)));
}

static void converse(struct slice input, bool is_remote)
{
    fixture_begin(is_remote);
    struct mcp_order order = { .session = "one", .text = "/token", .verdict = MCP_PERMITTED };
    while (input.len > 0 && (is_remote || !fixture.outcome.refusal)) {
        struct slice line = take_line(&input);
        order.type = slice_skip_prefix(&line, "<")   ? MCP_FROM_SERVER
                     : slice_skip_prefix(&line, "!") ? MCP_VERDICT
                     : is_remote                     ? MCP_POST
                                                     : MCP_FROM_CLIENT;
        order.connection += order.type == MCP_POST && line.len > 0;
        order.ticket = fixture.pending_ticket;
        order.bytes = line;
        fixture_order(order);
        if (is_remote)
            continue;
        check_outcome();
        order.bytes = slice_of_string("\n");
        fixture_order(order);
        check_outcome();
    }
    switchboard_done(&fixture.board);
}

void fuzz(struct slice input)
{
    for (struct slice rest = input; rest.len > 0;) {
        struct slice line = take_line(&rest);
        check_against_jansson(line);
        check_uri(line);
    }
    converse(input, false);
    converse(input, true);
}
