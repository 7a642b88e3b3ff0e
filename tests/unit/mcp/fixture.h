/* The reader of the server "s", with a supervisor that permits every method but those that start
 * with "denied" or "pending". It aborts on a catalog or arguments that the real one would refuse.
 */
#pragma once

#include "lib/base/text.h"
#include "mcp/dialogue.h"
#include "mcp/supervisor.h"

static struct fixture {
    struct switchboard board;
    struct mcp_outcome outcome;
    int64_t pending_ticket;
    int results;
} fixture;

enum mcp_verdict supervisor_decide(const struct mcp_question *question, struct buffer *text)
{
    const char *method = question->method ?: "";
    buffer_append_string(text, question->catalog_gap ?: "no");
    if (question->catalog_gap)
        return MCP_NOT_IN_CATALOG;
    AUTO_ARENA struct arena arena = { 0 };
    const struct catalog *catalog = fixture.board.discovery.catalog;
    if (question->tool &&
        catalog_read_arguments(catalog_find(catalog, slice_of_string(question->tool)),
                               question->arguments, &arena)
                .kind != VALUE_RECORD)
        abort();
    if (!text_starts_with(method, "pending"))
        return text_starts_with(method, "denied") ? MCP_DENIED : MCP_PERMITTED;
    fixture.pending_ticket = question->ticket;
    return MCP_PENDING;
}

bool supervisor_install(struct slice bytes, struct buffer *text)
{
    (void)text;
    struct catalog *catalog = catalog_read("s", bytes);
    if (!catalog)
        abort();
    catalog_free(catalog);
    return true;
}

void supervisor_report(const struct mcp_question *call)
{
    fixture.results += call->method != NULL;
}

void supervisor_withdraw(const char *closure)
{
    (void)closure;
}

void supervisor_warn(bool is_failure, const char *text)
{
    (void)is_failure, (void)text;
}

static inline void fixture_begin(bool is_remote)
{
    fixture = (struct fixture){ .board.discovery = { .server = "s", .is_remote = is_remote } };
}

/* Returns the refusal, or "". */
static inline const char *fixture_order(struct mcp_order order)
{
    order.session = order.session ?: "";
    order.text = order.text ?: "";
    switchboard_obey(&fixture.board, &order, &fixture.outcome);
    return fixture.outcome.refusal ?: "";
}
