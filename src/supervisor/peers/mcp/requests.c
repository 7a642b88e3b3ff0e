
#include <sys/eventfd.h>

#include "lib/base/log.h"
#include "policy/catalog.h"
#include "supervisor/peers/mcp/reader.h"
#include "supervisor/records/telemetry.h"

void mcp_record_completion(const struct mcp_readers *readers)
{
    AUTO_STRINGS struct strings held = { 0 };
    for (size_t i = 0; i < readers->count; i++)
        if (enforcer_awaits_server(readers->enforcer, readers->items[i].name))
            strings_add(&held, readers->items[i].name);
    AUTO_FREE char *names = strings_join(&held, "\", \"");
    AUTO_FREE char *detail = held.count ? string_format("degraded [\"%s\"]", names) : NULL;
    telemetry_record_control(readers->telemetry, "discovery_complete", "policy", detail, NULL);
}

static void settle(struct mcp_reader *reader)
{
    if (!reader->is_settled && ++reader->all->settled_count == reader->all->count)
        mcp_record_completion(reader->all);
    reader->is_settled = true;
}

void mcp_withdraw(struct mcp_reader *reader, const char *closure)
{
    struct error never_set;
    enforcer_set_catalog(reader->all->enforcer, reader->name, NULL, &never_set);
    settle(reader);
    if (*closure && !reader->closure) {
        reader->closure = string_copy_n(closure, ERROR_TEXT_MAX);
        eventfd_write(reader->closure_fd, 1);
    }
}

/* The server's name and the HTTP request never come from the reader. */
static struct question question_of(const struct mcp_connection *connection,
                                   const struct mcp_question *asked)
{
    struct question question = connection->http ? *connection->http : (struct question){ 0 };
    if (!connection->http && connection->asker.describe)
        question.asker = &connection->asker;
    question.details.traceparent = asked->traceparent ?: question.details.traceparent;
    if (!asked->method) {
        question.permit_is_unrecorded = !asked->is_last;
        return question;
    }
    question.earlier = connection->http;
    question.details.jsonrpc_id = asked->id;
    question.details.method = question.request.http.method;
    question.details.host = question.request.http.host;
    question.details.port = question.request.http.port;
    question.request =
        (struct request){ ACTION_MCP_CALL,
                          .mcp = { connection->reader->name, asked->method, asked->tool,
                                   asked->prompt, asked->uri, asked->arguments } };
    if (asked->catalog_gap)
        question.overturn = (struct refusal){ connection->http ? "mcp-refinement" : "mcp-catalog",
                                              asked->catalog_gap };
    return question;
}

static enum mcp_verdict verdict_of(struct mcp_connection *connection,
                                   const struct mcp_question *asked, enum answer answer)
{
    static const enum mcp_verdict verdicts[] = {
        [ANSWER_TOOL_DENIAL] = MCP_DENIED_AS_TOOL,
        [ANSWER_REFUSAL] = MCP_NOT_IN_CATALOG,
        [ANSWER_PERMIT] = MCP_PERMITTED,
        [ANSWER_PENDING] = MCP_PENDING,
    };
    connection->http_is_permitted |= !asked->method && answer == ANSWER_PERMIT;
    return verdicts[answer];
}

static bool take_question(struct mcp_connection *connection, struct mcp_question *ret)
{
    mcp_question_get(&connection->last.reader, ret);
    const char *texts[] = {
        ret->method, ret->tool, ret->prompt, ret->uri, ret->id, ret->catalog_gap
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (texts[i] && strlen(texts[i]) > MCP_FIELD_MAX)
            return false;
    return message_reader_finished(&connection->last.reader) && (ret->method || connection->http);
}

static bool send_answer(const struct mcp_connection *connection, int64_t number, const char *text)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    message_put_number(&body, number);
    message_put_string(&body, text);
    return message_send(connection->reader->socket, MCP_DONE, &body, NULL, 0) == 0;
}

static bool decide(struct mcp_connection *connection)
{
    struct enforcer *enforcer = connection->reader->all->enforcer;
    struct mcp_question asked;
    if (!take_question(connection, &asked))
        return false;
    struct question question = question_of(connection, &asked);
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    struct pending_decision *pending;
    enum answer answer = ANSWER_PERMIT;
    if (asked.catalog_gap && !connection->http) {
        enforcer_record_refusal(enforcer, &question.request, &question.details, question.overturn);
        buffer_append_string(&denial, asked.catalog_gap);
        answer = ANSWER_REFUSAL;
    } else if (!connection->reader->findings) {
        answer = enforcer_ask(enforcer, &question, &denial, &pending);
    }
    if (answer == ANSWER_PENDING) {
        *ARRAY_APPEND(connection->waits, connection->wait_count) =
            (struct mcp_wait){ pending, connection->last, asked };
        connection->last = (struct message){ 0 };
    }
    return send_answer(connection, verdict_of(connection, &asked, answer), buffer_string(&denial));
}

struct mcp_order mcp_end_wait(struct mcp_connection *connection, size_t index, struct buffer *text)
{
    struct mcp_wait wait = connection->waits[index];
    struct question question = question_of(connection, &wait.question);
    enum answer answer =
        enforcer_collect(connection->reader->all->enforcer, wait.pending, &question, text);
    struct mcp_order order = { MCP_VERDICT, .ticket = wait.question.ticket,
                               .verdict = verdict_of(connection, &wait.question, answer),
                               .text = buffer_string(text) };
    if (answer != ANSWER_PENDING) {
        connection->waits[index] = connection->waits[--connection->wait_count];
        message_done(&wait.request);
    }
    return order;
}

static bool report(struct mcp_connection *connection)
{
    struct mcp_question call;
    if (!take_question(connection, &call) || !call.method)
        return false;
    struct question question = question_of(connection, &call);
    enforcer_report(connection->reader->all->enforcer, &question.request, &(struct outcome){ 0 });
    return true;
}

static void note_finding(struct mcp_findings *findings, struct catalog *catalog)
{
    catalog_free(findings->catalog);
    findings->catalog = catalog;
}

static bool install(struct mcp_connection *connection)
{
    struct mcp_reader *reader = connection->reader;
    struct catalog *catalog =
        catalog_read(reader->name, message_get_bytes(&connection->last.reader));
    if (!catalog)
        return false;
    AUTO_FREE char *detail = string_format("%zu tools", catalog->tool_count);
    struct error err;
    if (reader->findings) {
        note_finding(reader->findings, catalog);
    } else if (enforcer_set_catalog(reader->all->enforcer, reader->name, catalog, &err) < 0) {
        return send_answer(connection, false, err.text);
    } else {
        telemetry_record_control(reader->all->telemetry, "schema_installed", reader->name, detail,
                                 NULL);
        settle(reader);
    }
    return send_answer(connection, true, "");
}

static bool withdraw(struct mcp_connection *connection)
{
    struct mcp_reader *reader = connection->reader;
    if (reader->findings)
        note_finding(reader->findings, catalog_read(reader->name, slice_of("", 0)));
    mcp_withdraw(reader, message_get_string(&connection->last.reader));
    return true;
}

static bool warn(struct mcp_connection *connection)
{
    const struct mcp_reader *reader = connection->reader;
    bool is_failure = message_get_number(&connection->last.reader);
    AUTO_FREE char *text =
        string_copy_n(message_get_string(&connection->last.reader), ERROR_TEXT_MAX);
    /* The lines of a policy's refusal that follow the first show the place. */
    log_warning("%.*s", (int)strcspn(text, "\n"), text);
    if (is_failure)
        telemetry_record_control(reader->all->telemetry, "schema_installed", reader->name, NULL,
                                 text);
    return true;
}

bool mcp_serve_request(struct mcp_connection *connection)
{
    static bool (*const handlers[MCP_DONE])(struct mcp_connection * connection) = {
        [MCP_DECIDE] = decide,     [MCP_REPORT] = report, [MCP_INSTALL] = install,
        [MCP_WITHDRAW] = withdraw, [MCP_WARN] = warn,
    };
    uint32_t type = connection->last.type;
    return type < ARRAY_LEN(handlers) && handlers[type] && handlers[type](connection) &&
           message_reader_finished(&connection->last.reader);
}
