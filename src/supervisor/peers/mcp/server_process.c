#include "supervisor/peers/mcp/server_process.h"

#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

enum {
    SANDBOX_EVENT = 3,
    ERRORS_CHUNK_BYTES = 16 * KIB,
    CHUNK_BYTES = 64 * KIB,
    IDLE_CAPACITY_MAX = MIB,
};

#define OUTBOX_EMPTY ((struct outbox){ .bytes = buffer_with_limit(MCP_WIRE_MAX) })

bool outbox_flush(struct outbox *outbox, int fd)
{
    if (outbox_len(outbox) == 0)
        return true;
    int len = or_errno(write(fd, outbox->bytes.data + outbox->sent, outbox_len(outbox)));
    bool is_open = len >= 0 || len == -EAGAIN || len == -EINTR;
    outbox->sent += !is_open ? outbox_len(outbox) : len > 0 ? (size_t)len : 0;
    /* A large message leaves no memory behind. */
    if (outbox_len(outbox) == 0 && outbox->bytes.capacity > IDLE_CAPACITY_MAX) {
        buffer_done(&outbox->bytes);
        *outbox = OUTBOX_EMPTY;
    }
    /* Moving the rest only when it is the smaller part keeps the work linear. */
    if (outbox->sent > 0 && outbox->sent >= outbox_len(outbox)) {
        buffer_drop_front(&outbox->bytes, outbox->sent);
        outbox->sent = 0;
    }
    return is_open;
}

static int make_pipes(struct server_process *server, struct inheritance *inheritance,
                      struct error *err)
{
    for (int number = 0; number <= STDERR_FILENO; number++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_system(err, -errno, "cannot create a pipe");
        bool they_write = number != STDIN_FILENO;
        inheritance_add_fd(inheritance, ends[they_write], number);
        server->streams[number] = ends[!they_write];
        fcntl(server->streams[number], F_SETFL, O_NONBLOCK);
    }
    return 0;
}

int server_process_start(struct server_process *server, struct runtime *runtime,
                         const struct process *process, const struct strings *arguments,
                         const struct strings *variables, struct error *err)
{
    *server = (struct server_process){ .log = SERVER_LOG_NONE, .streams = { -1, -1, -1 } };
    server->input = server->to_client = OUTBOX_EMPTY;
    server->connection = mcp_connect(mcp_readers_find(runtime->mcp, process->table->name));
    struct tool_launch launch = { .process = process,
                                  .program = &process->program,
                                  .arguments = arguments,
                                  .directory = process->workspace,
                                  .inheritance.umask = runtime->operator_umask,
                                  .variables = { variables, variables, variables },
                                  .traceparent =
                                      variables ? strings_lookup(variables, "TRACEPARENT") : NULL };
    int r = server_log_open(&server->log, runtime->box_dir, process->table->name, err);
    if (r == 0)
        r = make_pipes(server, &launch.inheritance, err);
    if (r == 0)
        r = tool_start(&server->tool, runtime, &launch, err);
    for (size_t i = 0; i < launch.inheritance.fd_count; i++)
        fd_close(&launch.inheritance.fds[i]);
    return r;
}

void server_process_done(struct server_process *server)
{
    tool_done(&server->tool);
    for (size_t i = 0; i < ARRAY_LEN(server->streams); i++)
        fd_close(&server->streams[i]);
    server_log_done(&server->log);
    buffer_done(&server->input.bytes);
    buffer_done(&server->to_client.bytes);
    mcp_connection_done(&server->connection);
}

void server_process_watch(const struct server_process *server, bool takes_output,
                          struct pollfd events[SERVER_PROCESS_EVENTS])
{
    const int *streams = server->streams;
    events[STDIN_FILENO] =
        (struct pollfd){ outbox_len(&server->input) > 0 ? streams[STDIN_FILENO] : -1, POLLOUT, 0 };
    events[STDOUT_FILENO] =
        (struct pollfd){ takes_output ? streams[STDOUT_FILENO] : -1, POLLIN, 0 };
    events[STDERR_FILENO] = (struct pollfd){ streams[STDERR_FILENO], POLLIN, 0 };
    events[SANDBOX_EVENT] = (struct pollfd){ sandbox_fd(server->tool.workload.sandbox), POLLIN, 0 };
}

void server_process_flush(struct server_process *server)
{
    if (!outbox_flush(&server->input, server->streams[STDIN_FILENO]))
        fd_close(&server->streams[STDIN_FILENO]);
}

static bool read_errors(struct server_process *server)
{
    char chunk[ERRORS_CHUNK_BYTES];
    int len = or_errno(read(server->streams[STDERR_FILENO], chunk, sizeof(chunk)));
    if (len > 0)
        server_log_add(&server->log, slice_of(chunk, (size_t)len));
    else if (len != -EAGAIN && len != -EINTR)
        fd_close(&server->streams[STDERR_FILENO]);
    return len > 0;
}

int server_process_deliver(struct server_process *server, struct error *err)
{
    const struct mcp_outcome *outcome = &server->connection.outcome;
    if (outcome->to_log.len > 0)
        server_log_add(&server->log, outcome->to_log);
    if (!buffer_append(&server->to_client.bytes, outcome->to_client.ptr, outcome->to_client.len) ||
        !buffer_append(&server->input.bytes, outcome->to_server.ptr, outcome->to_server.len))
        return error_set(err, -ENOBUFS, "too many MCP messages wait to be read");
    return outcome->refusal ? error_set(err, -EPROTO, "%s", outcome->refusal) : 0;
}

int server_process_order(struct server_process *server, struct mcp_order order, struct error *err)
{
    mcp_give_order(&server->connection, order);
    return server_process_deliver(server, err);
}

int server_process_pump(struct server_process *server, int fd, enum mcp_order_type side,
                        bool *has_ended, struct error *err)
{
    char chunk[CHUNK_BYTES];
    int len = or_errno(read(fd, chunk, sizeof(chunk)));
    if (fd < 0 || len == -EAGAIN || len == -EINTR)
        return 0;
    /* The end of the input ends a line too. */
    *has_ended = len <= 0;
    struct slice bytes = *has_ended ? slice_of_string("\n") : slice_of(chunk, (size_t)len);
    return server_process_order(server, (struct mcp_order){ side, .bytes = bytes }, err) ?: 1;
}

int server_process_advance(struct server_process *server,
                           const struct pollfd events[SERVER_PROCESS_EVENTS], struct error *err)
{
    if (events[STDIN_FILENO].revents)
        server_process_flush(server);
    /* The sandbox's event waits until the pipes are dry, so that no last word is lost. */
    bool may_have_ended = events[SANDBOX_EVENT].revents, output_has_ended = false;
    bool has_errors = (may_have_ended || events[STDERR_FILENO].revents) && read_errors(server);
    int *output = &server->streams[STDOUT_FILENO], r = 0;
    if (may_have_ended || events[STDOUT_FILENO].revents)
        r = server_process_pump(server, *output, MCP_FROM_SERVER, &output_has_ended, err);
    if (output_has_ended)
        fd_close(output);
    if (r >= 0 && clock_monotonic_ms() >= server->connection.outcome.deadline_ms)
        return server_process_order(server, (struct mcp_order){ .type = MCP_TICK }, err);
    if (r != 0 || !may_have_ended || has_errors)
        return r < 0 ? r : 0;
    struct sandbox_event event;
    r = sandbox_next_event(server->tool.workload.sandbox, &event, err);
    if (r < 0 || !event.has_ended)
        return r;
    server->has_ended = true;
    server->wait_status = event.value;
    return server_process_order(
        server, (struct mcp_order){ MCP_FROM_SERVER, .bytes = slice_of_string("\n") }, err);
}
