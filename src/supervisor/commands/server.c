#include "supervisor/commands/server.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "mcp/dialogue.h"
#include "supervisor/commands/invocation.h"
#include "supervisor/commands/server_process.h"

enum {
    /* A side is not read while this much of what it said waits for the other. */
    BACKLOG_MAX = MIB,
    /* Nor is the client, while this much waits for it: Box answers some requests itself. */
    CLIENT_BACKLOG_MAX = 2 * FRAME_BYTES_MAX,
    /* How long a server whose conversation is over has to exit by itself. */
    LINGER_MS = 2000,
};

enum {
    EVENT_ALIAS = SERVER_PROCESS_EVENTS,
    EVENT_CLIENT,
    EVENT_FAILURE,
    EVENT_COUNT
};

struct relay {
    int alias;  /* carries signals */
    int client; /* carries the alias's stdin and stdout; -1 once the client has gone */
    struct line_reader from_client;
    struct outbox to_client;
    struct server_process server;
    struct dialogue dialogue;
    int64_t linger_deadline_ms;
    bool end_was_asked_for;
};

static int hear_client(struct relay *relay, struct error *err)
{
    line_reader_fill(&relay->from_client, relay->client);
    struct slice line;
    int r;
    while ((r = line_reader_take(&relay->from_client, &line)) > 0)
        if ((r = dialogue_hear_client(&relay->dialogue, line, clock_monotonic_ms(), err)) < 0)
            return r;
    return r < 0 ? error_set(err, r, "MCP frame refused: it is larger than %zu MiB",
                             FRAME_BYTES_MAX / MIB)
                 : 0;
}

static int hear_server(struct relay *relay, struct error *err)
{
    struct slice line;
    int r;
    while ((r = line_reader_take(&relay->server.output, &line)) > 0) {
        r = dialogue_hear_server(&relay->dialogue, line, err);
        if (r == -ENOMSG)
            server_log_add_stray_line(&relay->server.log, line);
        else if (r < 0)
            return r;
    }
    return r < 0 ? error_set(err, r, "MCP server \"%s\" sent a line that is longer than %zu MiB",
                             relay->dialogue.server->name, FRAME_BYTES_MAX / MIB)
                 : 0;
}

static bool client_is_done(const struct relay *relay)
{
    return relay->client < 0 || (relay->from_client.has_ended &&
                                 awaited_count_uncancelled(&relay->dialogue.client_requests) == 0);
}

static void flush(struct relay *relay)
{
    struct server_process *server = &relay->server;
    if (!outbox_flush(&relay->to_client, relay->client))
        fd_close(&relay->client);
    bool had_input = server->streams[STDIN_FILENO] >= 0;
    server_process_flush(server);
    bool stops_reading = had_input && server->streams[STDIN_FILENO] < 0;
    if ((relay->from_client.has_ended || relay->client < 0) && outbox_len(&server->input) == 0)
        fd_close(&server->streams[STDIN_FILENO]);
    if (!relay->linger_deadline_ms &&
        (client_is_done(relay) || stops_reading || server->output.has_ended))
        relay->linger_deadline_ms = clock_monotonic_ms() + LINGER_MS;
}

static void wait_for_events(const struct relay *relay, struct pollfd events[EVENT_COUNT])
{
    size_t backlog = outbox_len(&relay->to_client);
    bool hears_client = !relay->from_client.has_ended && backlog < CLIENT_BACKLOG_MAX &&
                        outbox_len(&relay->server.input) < BACKLOG_MAX;
    server_process_watch(&relay->server, backlog < BACKLOG_MAX, events);
    events[EVENT_ALIAS] = (struct pollfd){ relay->alias, POLLIN, 0 };
    events[EVENT_CLIENT] =
        (struct pollfd){ relay->client, (hears_client ? POLLIN : 0) | (backlog ? POLLOUT : 0), 0 };
    events[EVENT_FAILURE] = (struct pollfd){ relay->dialogue.server->failure_fd, POLLIN, 0 };

    int64_t deadline_ms = dialogue_deadline_ms(&relay->dialogue);
    if (relay->linger_deadline_ms && relay->linger_deadline_ms < deadline_ms)
        deadline_ms = relay->linger_deadline_ms;
    int64_t left_ms = deadline_ms - clock_monotonic_ms();
    poll(events, EVENT_COUNT, deadline_ms == INT64_MAX ? -1 : left_ms > 0 ? (int)left_ms : 0);
}

static int mind_deadlines(struct relay *relay, struct error *err)
{
    int64_t now_ms = clock_monotonic_ms();
    if (relay->linger_deadline_ms && now_ms >= relay->linger_deadline_ms) {
        relay->linger_deadline_ms = INT64_MAX;
        relay->end_was_asked_for |= client_is_done(relay);
        sandbox_terminate(relay->server.tool.workload.sandbox);
    }
    int r = dialogue_check_deadline(&relay->dialogue, now_ms, err);
    if (r == 0)
        return 0;
    struct error reason = *err;
    return error_set(err, r, "%s; its stderr is in %s", reason.text, relay->server.log.path);
}

static int take_turn(struct relay *relay, struct error *err)
{
    struct pollfd events[EVENT_COUNT];
    wait_for_events(relay, events);
    if (events[EVENT_FAILURE].revents)
        return discovery_check(relay->dialogue.server, err);
    if (events[EVENT_ALIAS].revents) {
        relay->end_was_asked_for = true;
        if (!shim_pass_on_signal(relay->alias, relay->server.tool.workload.sandbox))
            return error_set(err, -ECANCELED, "the alias has gone");
    }
    int r = server_process_advance(&relay->server, events, err);
    if (r == 0)
        r = hear_server(relay, err);
    if (r < 0 || relay->server.has_ended)
        return r;
    if (events[EVENT_CLIENT].revents & POLLIN)
        r = hear_client(relay, err);
    else if (events[EVENT_CLIENT].revents & (POLLHUP | POLLERR))
        fd_close(&relay->client);
    if (r == 0 && (relay->to_client.bytes.overflowed || relay->server.input.bytes.overflowed))
        r = error_set(err, -ENOBUFS, "too many MCP messages wait to be read");
    if (r < 0)
        return r;
    flush(relay);
    return mind_deadlines(relay, err);
}

/* A signal ends the wait for a client that does not read. */
static void say_last_words(struct relay *relay, const char *why)
{
    dialogue_end(&relay->dialogue, why);
    struct pollfd events[] = { { relay->client, POLLOUT, 0 }, { relay->alias, POLLIN, 0 } };
    while (outbox_flush(&relay->to_client, relay->client) && outbox_len(&relay->to_client) > 0 &&
           !events[1].revents)
        poll(events, ARRAY_LEN(events), -1);
    fd_close(&relay->client);
}

static int connect_client(struct relay *relay, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, -errno, "cannot create a socket");
    AUTO_CLOSE int theirs = ends[1];
    relay->client = ends[0];
    fcntl(relay->client, F_SETFL, O_NONBLOCK);
    int r = message_send(relay->alias, SHIM_RELAY, NULL, &theirs, 1);
    return r < 0 ? error_set(err, -ECANCELED, "the alias has gone") : 0;
}

/* Returns a negative errno if Box ended the connection. `err` says why it ended either way. */
static int converse(struct relay *relay, struct error *err)
{
    int r = connect_client(relay, err);
    while (r == 0 && !relay->server.has_ended)
        r = take_turn(relay, err);
    sandbox_kill(relay->server.tool.workload.sandbox);
    if (r == 0) {
        AUTO_FREE char *end = server_process_describe_end(&relay->server);
        error_describe(err, "MCP server \"%s\" %s; its stderr is in %s",
                       relay->dialogue.server->name, end, relay->server.log.path);
    }
    return r;
}

static void run(struct runtime *runtime, const struct process *process, struct mcp_server *known,
                int socket, const struct invocation *invocation, const struct strings *variables)
{
    struct relay relay = { .alias = socket, .client = -1 };
    line_reader_init(&relay.from_client);
    outbox_init(&relay.to_client);
    dialogue_init(&relay.dialogue, known, &relay.to_client.bytes, &relay.server.input.bytes);
    struct error err;
    int r = server_process_start(&relay.server, runtime, process, variables, &err);
    int status = r < 0 ? STATUS_REFUSED : STATUS_UNKNOWN;
    if (r < 0)
        error_prepend(&err, "MCP server \"%s\" cannot start", known->name);
    else if ((r = converse(&relay, &err)) == 0)
        status = sandbox_exit_status(relay.server.wait_status);
    invocation_report(invocation, runtime->enforcer, status);

    bool has_failed =
        r == 0 && !relay.end_was_asked_for && (status != 0 || !client_is_done(&relay));
    if (has_failed)
        log_warning("%s", err.text);
    server_process_done(&relay.server);
    say_last_words(&relay, err.text);
    dialogue_done(&relay.dialogue);
    buffer_done(&relay.from_client.bytes);
    buffer_done(&relay.to_client.bytes);
    if (r < 0 || has_failed)
        shim_refuse(socket, r < 0 ? STATUS_BOX_FAILED : status, "strands-box: %s", err.text);
    else
        shim_answer(socket, SHIM_ENDED, relay.server.wait_status);
}

static void decide_and_run(struct runtime *runtime, const struct process *process, int socket,
                           const struct strings *variables)
{
    const char *traceparent = strings_lookup(variables, "TRACEPARENT");
    const struct process_table *table = process->table;
    struct mcp_server *known = discovery_find(runtime->discovery, table->name);
    struct error err;
    if (discovery_check(known, &err) < 0) {
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: %s", err.text);
        return;
    }
    AUTO_INVOCATION struct invocation *invocation =
        invocation_new(table->command.items[0], &table->command, process->workspace);
    invocation_make_spawn(invocation, process->program.canonical, runtime->config->home,
                          &process->credential_reads);
    AUTO_BUFFER struct buffer text = buffer_with_limit(2 * (size_t)DENIAL_TEXT_MAX);
    buffer_printf(&text, "strands-box: MCP server \"%s\" may not start: ", table->name);
    if (invocation_decide(invocation, runtime->enforcer, NULL, traceparent, &text) ==
        VERDICT_PERMIT)
        run(runtime, process, known, socket, invocation, variables);
    else
        shim_refuse_verbatim(socket, STATUS_BOX_FAILED, buffer_string(&text));
}

bool server_run(struct runtime *runtime, int socket, struct shim_request *request)
{
    for (size_t i = 0; i < runtime->processes->server_count; i++) {
        const struct process *process = &runtime->processes->servers[i];
        if (!text_equal(process->table->command.items[0], path_last_name(request->own_path)))
            continue;
        shim_request_close_fds(request);
        decide_and_run(runtime, process, socket, &request->environment);
        return true;
    }
    return false;
}
