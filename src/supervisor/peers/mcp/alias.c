#include "supervisor/peers/mcp/alias.h"

#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/sys/spawn.h"
#include "supervisor/commands/invocation.h"
#include "supervisor/peers/mcp/server_process.h"

enum {
    /* A side is not read while this much of what it said waits for the other. */
    BACKLOG_MAX = MIB,
    /* Nor is the client, while this much waits for it: Box answers some requests itself. */
    CLIENT_BACKLOG_MAX = 2 * MCP_MESSAGE_MAX,
    /* How long a server whose conversation is over has to exit by itself. */
    LINGER_MS = 2000,
};

enum {
    EVENT_ALIAS = SERVER_PROCESS_EVENTS,
    EVENT_CLIENT,
    EVENT_CLOSURE,
    EVENT_FIRST_WAIT,
    EVENT_COUNT = EVENT_FIRST_WAIT + PENDING_DECISIONS_MAX
};

struct alias_relay {
    int alias;  /* carries signals */
    int client; /* carries the alias's stdin and stdout; -1 once the client has gone */
    bool client_has_ended;
    struct server_process server;
    int64_t linger_deadline_ms;
    bool end_was_asked_for;
};

static bool client_is_done(const struct alias_relay *relay)
{
    return relay->client < 0 ||
           (relay->client_has_ended && !relay->server.connection.outcome.awaits_server);
}

static void flush(struct alias_relay *relay)
{
    struct server_process *server = &relay->server;
    if (!outbox_flush(&server->to_client, relay->client))
        fd_close(&relay->client);
    bool had_input = server->streams[STDIN_FILENO] >= 0;
    server_process_flush(server);
    bool stops_reading = had_input && server->streams[STDIN_FILENO] < 0;
    bool has_said_all = relay->client_has_ended && !server->connection.outcome.holds_messages;
    if ((has_said_all || relay->client < 0) && outbox_len(&server->input) == 0)
        fd_close(&server->streams[STDIN_FILENO]);
    if (!relay->linger_deadline_ms &&
        (client_is_done(relay) || stops_reading || server->streams[STDOUT_FILENO] < 0))
        relay->linger_deadline_ms = clock_monotonic_ms() + LINGER_MS;
    if (relay->linger_deadline_ms && clock_monotonic_ms() >= relay->linger_deadline_ms) {
        relay->linger_deadline_ms = INT64_MAX;
        relay->end_was_asked_for |= client_is_done(relay);
        sandbox_terminate(server->tool.workload.sandbox);
    }
}

static void wait_for_events(const struct alias_relay *relay, struct pollfd events[EVENT_COUNT])
{
    const struct mcp_connection *connection = &relay->server.connection;
    size_t backlog = outbox_len(&relay->server.to_client);
    bool hears_client = !relay->client_has_ended && backlog < CLIENT_BACKLOG_MAX &&
                        outbox_len(&relay->server.input) < BACKLOG_MAX;
    server_process_watch(&relay->server, backlog < BACKLOG_MAX, events);
    events[EVENT_ALIAS] = (struct pollfd){ relay->alias, POLLIN, 0 };
    events[EVENT_CLIENT] =
        (struct pollfd){ relay->client, (hears_client ? POLLIN : 0) | (backlog ? POLLOUT : 0), 0 };
    events[EVENT_CLOSURE] = (struct pollfd){ connection->reader->closure_fd, POLLIN, 0 };
    for (size_t i = 0; i < connection->wait_count; i++)
        events[EVENT_FIRST_WAIT + i] =
            (struct pollfd){ pending_decision_fd(connection->waits[i].pending), POLLIN, 0 };

    int64_t deadline_ms = connection->outcome.deadline_ms;
    if (relay->linger_deadline_ms && relay->linger_deadline_ms < deadline_ms)
        deadline_ms = relay->linger_deadline_ms;
    int64_t now_ms = clock_monotonic_ms();
    poll(events, EVENT_FIRST_WAIT + connection->wait_count,
         deadline_ms == INT64_MAX ? -1
         : deadline_ms > now_ms   ? (int)(deadline_ms - now_ms)
                                  : 0);
}

static int take_turn(struct alias_relay *relay, struct error *err)
{
    struct server_process *server = &relay->server;
    struct pollfd events[EVENT_COUNT];
    wait_for_events(relay, events);
    if (events[EVENT_CLOSURE].revents)
        return mcp_reader_check(server->connection.reader, err);
    if (events[EVENT_ALIAS].revents) {
        relay->end_was_asked_for = true;
        if (!shim_pass_on_signal(relay->alias, server->tool.workload.sandbox))
            return error_set(err, -ECANCELED, "the alias has gone");
    }
    int r = 0;
    for (size_t i = server->connection.wait_count; r == 0 && i-- > 0;) {
        if (!events[EVENT_FIRST_WAIT + i].revents)
            continue;
        mcp_collect(&server->connection, i);
        r = server_process_deliver(server, err);
    }
    bool is_overdue = clock_monotonic_ms() >= server->connection.outcome.deadline_ms;
    if (r == 0 && (r = server_process_advance(server, events, err)) < 0 && is_overdue)
        return error_set(err, r, "%s; its stderr is in %s", err->text, server->log.path);
    if (r < 0 || server->has_ended)
        return r;
    if (events[EVENT_CLIENT].revents & POLLIN)
        r = server_process_pump(server, relay->client, MCP_FROM_CLIENT, &relay->client_has_ended,
                                err);
    else if (events[EVENT_CLIENT].revents & (POLLHUP | POLLERR))
        fd_close(&relay->client);
    if (r >= 0)
        flush(relay);
    return r < 0 ? r : 0;
}

/* A signal ends the wait for a client that does not read. */
static void say_last_words(struct alias_relay *relay, const char *why)
{
    struct outbox *to_client = &relay->server.to_client;
    struct error ignored;
    server_process_order(&relay->server, (struct mcp_order){ MCP_END, .text = why }, &ignored);
    struct pollfd events[] = { { relay->client, POLLOUT, 0 }, { relay->alias, POLLIN, 0 } };
    while (outbox_flush(to_client, relay->client) && outbox_len(to_client) > 0 &&
           !events[1].revents)
        poll(events, ARRAY_LEN(events), -1);
    fd_close(&relay->client);
}

static int connect_client(struct alias_relay *relay, struct error *err)
{
    AUTO_CLOSE int theirs = -1;
    if (socket_pair(&relay->client, &theirs) < 0)
        return error_system(err, -errno, "cannot create a socket");
    fcntl(relay->client, F_SETFL, O_NONBLOCK);
    int r = message_send(relay->alias, SHIM_RELAY, NULL, &theirs, 1);
    return r < 0 ? error_set(err, -ECANCELED, "the alias has gone") : 0;
}

/* Returns a negative errno if Box ended the connection. `err` says why it ended either way. */
static int converse(struct alias_relay *relay, struct error *err)
{
    int r = connect_client(relay, err);
    while (r == 0 && !relay->server.has_ended)
        r = take_turn(relay, err);
    sandbox_kill(relay->server.tool.workload.sandbox);
    if (r == 0) {
        AUTO_FREE char *end = spawn_describe_end(relay->server.wait_status);
        error_describe(err, "MCP server \"%s\" %s; its stderr is in %s",
                       relay->server.connection.reader->name, end, relay->server.log.path);
    }
    return r;
}

static void run(struct runtime *runtime, const struct process *process, int socket,
                const struct invocation *invocation, const struct shim_request *request)
{
    struct alias_relay relay = { .alias = socket, .client = -1 };
    struct error err;
    int r = server_process_start(&relay.server, runtime, process, &request->argv,
                                 &request->environment, &err);
    int status = r < 0 ? STATUS_REFUSED : STATUS_UNKNOWN;
    if (r < 0)
        error_prepend(&err, "MCP server \"%s\" cannot start", process->table->name);
    else if ((r = converse(&relay, &err)) == 0)
        status = sandbox_exit_status(relay.server.wait_status);
    invocation_report(invocation, runtime->enforcer, status);

    bool has_failed =
        r == 0 && !relay.end_was_asked_for && (status != 0 || !client_is_done(&relay));
    if (has_failed)
        log_warning("%s", err.text);
    say_last_words(&relay, err.text);
    server_process_done(&relay.server);
    if (r < 0 || has_failed)
        shim_refuse(socket, r < 0 ? STATUS_BOX_FAILED : status, "strands-box: %s", err.text);
    else
        shim_answer(socket, SHIM_ENDED, relay.server.wait_status);
}

static void decide_and_run(struct runtime *runtime, const struct process *process, int socket,
                           const struct shim_request *request)
{
    const char *traceparent = strings_lookup(&request->environment, "TRACEPARENT");
    const struct process_table *table = process->table;
    struct error err;
    if (mcp_reader_check(mcp_readers_find(runtime->mcp, table->name), &err) < 0) {
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: %s", err.text);
        return;
    }
    AUTO_STRINGS struct strings command = { 0 };
    for (size_t i = 0; i < table->command.count; i++)
        strings_add(&command,
                    (config_is_wildcard(table, i) ? &request->argv : &table->command)->items[i]);
    AUTO_INVOCATION struct invocation *invocation =
        invocation_new(table->command.items[0], &command, process->workspace, NULL, traceparent);
    invocation_make_spawn(invocation, process->program.canonical, runtime->config->home,
                          &process->credential_reads);
    AUTO_BUFFER struct buffer text = buffer_with_limit(2 * (size_t)DENIAL_TEXT_MAX);
    buffer_printf(&text, "strands-box: MCP server \"%s\" may not start: ", table->name);
    if (enforcer_decide(runtime->enforcer, &invocation->question, &text) == VERDICT_PERMIT)
        run(runtime, process, socket, invocation, request);
    else
        shim_refuse_verbatim(socket, STATUS_BOX_FAILED, buffer_string(&text));
}

void mcp_alias_run(struct runtime *runtime, int socket, struct shim_request *request)
{
    struct error err;
    int index = config_choose_server(runtime->config, path_last_name(request->own_path),
                                     &request->argv, &request->environment, &err);
    shim_request_close_fds(request);
    if (index < 0)
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: %s", err.text);
    else
        decide_and_run(runtime, &runtime->processes->servers[index], socket, request);
}
