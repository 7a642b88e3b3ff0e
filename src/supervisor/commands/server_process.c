#include "supervisor/commands/server_process.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"

enum {
    SANDBOX_EVENT = 3,
    ERRORS_CHUNK_BYTES = 16 * KIB,
};

static void close_their_ends(struct inheritance *inheritance)
{
    for (size_t i = 0; i < inheritance->fd_count; i++)
        fd_close(&inheritance->fds[i]);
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
                         const struct process *process, const struct strings *variables,
                         struct error *err)
{
    *server = (struct server_process){ .log = SERVER_LOG_NONE, .streams = { -1, -1, -1 } };
    outbox_init(&server->input);
    line_reader_init(&server->output);
    struct tool_launch launch = { .process = process,
                                  .program = &process->program,
                                  .arguments = &(struct strings){ 0 },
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
    close_their_ends(&launch.inheritance);
    return r;
}

void server_process_done(struct server_process *server)
{
    tool_done(&server->tool);
    for (size_t i = 0; i < ARRAY_LEN(server->streams); i++)
        fd_close(&server->streams[i]);
    server_log_done(&server->log);
    buffer_done(&server->input.bytes);
    buffer_done(&server->output.bytes);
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

static bool read_output(struct server_process *server)
{
    bool has_read = line_reader_fill(&server->output, server->streams[STDOUT_FILENO]);
    if (server->output.has_ended)
        fd_close(&server->streams[STDOUT_FILENO]);
    return has_read;
}

int server_process_advance(struct server_process *server,
                           const struct pollfd events[SERVER_PROCESS_EVENTS], struct error *err)
{
    if (events[STDIN_FILENO].revents)
        server_process_flush(server);
    /* The sandbox's event waits until the pipes are dry, so that no last word is lost. */
    bool may_have_ended = events[SANDBOX_EVENT].revents;
    bool has_errors = (may_have_ended || events[STDERR_FILENO].revents) && read_errors(server);
    bool has_output = (may_have_ended || events[STDOUT_FILENO].revents) && read_output(server);
    if (!may_have_ended || has_errors || has_output)
        return 0;
    struct sandbox_event event;
    int r = sandbox_next_event(server->tool.workload.sandbox, &event, err);
    if (r == 0 && event.has_ended) {
        server->has_ended = server->output.has_ended = true;
        server->wait_status = event.value;
    }
    return r;
}

char *server_process_describe_end(const struct server_process *server)
{
    int status = server->wait_status;
    return WIFSIGNALED(status) ? string_format("was killed by signal %d", WTERMSIG(status))
                               : string_format("exited with status %d", WEXITSTATUS(status));
}
