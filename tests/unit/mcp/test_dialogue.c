#include "unit.h"

#include <stdio.h>

#include "fixture.h"
#include "quotes.h"

#define CLIENT MCP_FROM_CLIENT
#define SERVER MCP_FROM_SERVER

/* Returns the refusal, or "". */
static PRINTF_LIKE(2) const char *say(enum mcp_order_type side, const char *format, ...)
{
    char members[4 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(members, sizeof(members), format, arguments);
    va_end(arguments);
    AUTO_FREE char *quoted = string_format("{'jsonrpc':'2.0',%s}\n", members),
                   *text = requote(quoted);
    return fixture_order((struct mcp_order){ side, .bytes = slice_of_string(text) });
}

static const char *tick(int64_t now_ms)
{
    return fixture_order((struct mcp_order){ MCP_TICK, .now_ms = now_ms });
}

#define assert_has(text, part) assert_non_null(strstr(text, part))
#define assert_told(part) assert_has(buffer_string(&fixture.board.to_client), part)
#define assert_sent(part) assert_has(buffer_string(&fixture.board.to_server), part)
#define assert_fine(refusal) assert_string_equal(refusal, "")

static int set_up_unready(void **state)
{
    (void)state;
    fixture_begin(false);
    return 0;
}

static int set_up(void **state)
{
    return set_up_unready(state) || *say(CLIENT, "'id':0,'method':'initialize'") ||
           *say(SERVER, "'id':0,'result':{'capabilities':{'tools':{}}}") ||
           *say(CLIENT, "'method':'notifications/initialized'");
}

static int tear_down(void **state)
{
    (void)state;
    switchboard_done(&fixture.board);
    return 0;
}

static void list(const char *cursor, const char *result)
{
    assert_fine(say(CLIENT, "'id':1,'method':'tools/list','params':{'cursor':%s}", cursor));
    assert_fine(say(SERVER, "'id':1,'result':%s", result));
}

static bool has_tool(const char *name)
{
    const struct catalog *catalog = fixture.board.discovery.catalog;
    return catalog && catalog_find(catalog, slice_of_string(name));
}

static void an_overdue_page_fails_the_server(void **state)
{
    (void)state;
    say(CLIENT, "'id':1,'method':'resources/list'");
    assert_true(fixture.outcome.deadline_ms == INT64_MAX);
    say(CLIENT, "'id':2,'method':'tools/list'");
    assert_int_equal(fixture.outcome.deadline_ms, MCP_PAGE_WAIT_MS);
    assert_fine(tick(MCP_PAGE_WAIT_MS - 1));
    assert_has(tick(MCP_PAGE_WAIT_MS), "capture deadline");
    fixture_order((struct mcp_order){ .type = MCP_END });
    assert_told("\"id\":2,\"error\":{\"code\":-32002,\"message\":\"MCP server \\\"s\\\" "
                "failed during capture deadline\"}}\n");
}

static void an_overdue_handshake_ends_only_its_connection(void **state)
{
    (void)state;
    say(CLIENT, "'id':1,'method':'initialize'");
    assert_has(tick(DIALOGUE_HANDSHAKE_WAIT_MS), "did not answer initialize within 120 s");
    assert_null(fixture.board.discovery.closure);
}

static void tracks_ids_in_each_direction(void **state)
{
    (void)state;
    say(CLIENT, "'id':0,'method':'x'");
    say(SERVER, "'id':0,'method':'roots/list'");
    assert_fine(say(CLIENT, "'id':0,'result':{}"));
    say(CLIENT, "'id':'0','method':'x'");
    assert_int_equal(fixture.outcome.to_client.len, 0);
    assert_fine(say(CLIENT, "'id':0.0,'method':'x'"));
    assert_told("reused an in-flight request id");
    assert_int_equal(fixture.outcome.to_server.len, 0);
    assert_has(say(CLIENT, "'id':0,'result':{}"), "answers no request");
}

static void cancelled_requests_make_room(void **state)
{
    (void)state;
    for (int id = 0; id <= AWAITED_MAX; id++) {
        say(CLIENT, "'id':%d,'method':'x'", id);
        assert_int_equal(fixture.outcome.to_server.len > 0, id < AWAITED_MAX);
    }
    assert_told("1024 requests in flight");
    say(CLIENT, "'method':'notifications/cancelled','params':{'requestId':5}");
    say(CLIENT, "'id':'more','method':'x'");
    assert_sent("more");
    for (int id = 0; id <= AWAITED_MAX; id++) {
        assert_fine(say(SERVER, "'id':%d,'method':'ping'", id));
        assert_int_equal(fixture.outcome.to_client.len > 0, id < AWAITED_MAX);
    }
    assert_sent("1024 requests in flight");
}

static void a_denial_with_no_id_ends_the_connection(void **state)
{
    (void)state;
    assert_fine(say(CLIENT, "'method':'permitted'"));
    assert_fine(say(CLIENT, "'id':1,'method':'denied\\n%0200d'", 0));
    AUTO_FREE char *shown = string_format(" (denied\\\\n%0121d)\"", 0);
    assert_told(shown);
    assert_has(say(CLIENT, "'method':'denied'"), "no");
    assert_int_equal(fixture.outcome.to_server.len, 0);
}

static void the_handshake_has_an_order(void **state)
{
    (void)state;
    say(CLIENT, "'id':1,'method':'initialize'");
    say(SERVER, "'id':1,'error':{'code':-32602}");
    say(CLIENT, "'id':2,'method':'initialize'");
    assert_sent("initialize");
    assert_has(say(CLIENT, "'method':'notifications/initialized'"), "came before");
}

static void a_held_request_keeps_its_id_and_can_be_cancelled(void **state)
{
    (void)state;
    for (int is_cancelled = 1; is_cancelled >= 0; is_cancelled--) {
        say(CLIENT, "'id':1,'method':'pending'");
        assert_true(fixture.outcome.holds_messages && fixture.outcome.to_server.len == 0);
        say(CLIENT, "'id':1,'method':'x'");
        assert_told("reused an in-flight request id");
        say(CLIENT, "'method':'notifications/cancelled','params':{'requestId':%d}", is_cancelled);
        fixture_order((struct mcp_order){ MCP_VERDICT, .ticket = fixture.pending_ticket,
                                          .verdict = MCP_PERMITTED });
        assert_int_equal(fixture.outcome.to_server.len == 0, is_cancelled);
    }
}

static void an_unreadable_reply_is_told_by_its_outline(void **state)
{
    (void)state;
    static const char *const replies[] = {
        "'result':{'id':2,'a':NaN,'b':'}\\'\\\\'},'id':1",
        "'id':1,'result':1,'result':2",
    };
    say(CLIENT, "'id':2,'method':'x'");
    for (size_t i = 0; i < ARRAY_LEN(replies); i++) {
        say(CLIENT, "'id':1,'method':'x'");
        assert_fine(say(SERVER, "'x':'%2000s',%s", "", replies[i]));
        assert_told("\"id\":1,\"error\":{\"code\":-32603");
    }
    say(SERVER, "'id':2,'level':'only a log line'");
    assert_int_equal(fixture.outcome.to_client.len, 0);
}

static void the_oldest_unfinished_list_is_dropped(void **state)
{
    (void)state;
    for (int i = 0; i <= DISCOVERY_UNFINISHED_MAX; i++) {
        AUTO_FREE char *result =
            string_format("{'tools':[{'name':'t%d'}],'nextCursor':'%d'}", i, i);
        list("null", result);
    }
    list("'0'", "{'tools':[]}");
    assert_false(has_tool("t0"));
    list("'1'", "{'tools':[]}");
    assert_true(has_tool("t1"));
}

static void a_catalog_changes_only_so_often(void **state)
{
    (void)state;
    for (int i = 0; i < 2 * DISCOVERY_CHANGES_MAX; i++)
        list("null", i % 2 ? "{'tools':[{'name':'a'},{'name':'b'}]}"
                           : "{'tools':[{'name':'b','description':'new'},{'name':'a'}]}");
    for (int change = 1; change <= DISCOVERY_CHANGES_MAX + 1; change++) {
        AUTO_FREE char *name = string_format("t%d", change);
        AUTO_FREE char *result = string_format("{'tools':[{'name':'%s'}]}", name);
        list("null", result);
        assert_int_equal(has_tool(name), change <= DISCOVERY_CHANGES_MAX);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define UNREADY(name) cmocka_unit_test_setup_teardown(name, set_up_unready, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_overdue_page_fails_the_server),
        TEST(tracks_ids_in_each_direction),
        TEST(cancelled_requests_make_room),
        TEST(a_denial_with_no_id_ends_the_connection),
        TEST(a_held_request_keeps_its_id_and_can_be_cancelled),
        TEST(an_unreadable_reply_is_told_by_its_outline),
        TEST(the_oldest_unfinished_list_is_dropped),
        TEST(a_catalog_changes_only_so_often),
        UNREADY(the_handshake_has_an_order),
        UNREADY(an_overdue_handshake_ends_only_its_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
