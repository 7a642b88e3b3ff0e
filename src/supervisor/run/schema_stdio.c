#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "supervisor/commands/server_process.h"
#include "supervisor/run/schema_inquiry.h"

enum {
    STDERR_SHOWN_MAX = 2048
};

struct asked_server {
    struct server_process process;
    int signals;
};

int schema_wait(struct pollfd *events, size_t count, int signals, int64_t deadline_ms,
                const char *method, struct error *err)
{
    events[count - 1] = (struct pollfd){ signals, POLLIN, 0 };
    int64_t left_ms = deadline_ms - clock_monotonic_ms();
    if (left_ms <= 0 || poll(events, count, (int)left_ms) == 0)
        return error_set(err, -ETIMEDOUT, "no reply to %s within %d s", method,
                         LISTING_PAGE_WAIT_MS / 1000);
    return events[count - 1].revents ? error_set(err, -EINTR, "interrupted") : 0;
}

/* Returns 1 once the reply is there. */
static int take_lines(struct server_process *server, const struct inquiry_message *message,
                      struct buffer *reply, struct error *err)
{
    struct slice line;
    int r;
    while ((r = line_reader_take(&server->output, &line)) > 0)
        if (inquiry_is_reply(message, line, &server->input.bytes))
            return buffer_append(reply, line.ptr, line.len);
    if (r < 0)
        return error_set(err, r, "it sent a line that is longer than %zu MiB",
                         FRAME_BYTES_MAX / MIB);
    if (!server->has_ended)
        return 0;
    AUTO_FREE char *end = server_process_describe_end(server);
    return error_set(err, -ECONNRESET, "it %s before it answered %s", end, message->method);
}

static int exchange(void *context, const struct inquiry_message *message, struct buffer *reply,
                    struct error *err)
{
    struct asked_server *asked = context;
    struct server_process *server = &asked->process;
    buffer_append(&server->input.bytes, message->text.ptr, message->text.len);
    buffer_append_byte(&server->input.bytes, '\n');
    int64_t deadline_ms = clock_monotonic_ms() + LISTING_PAGE_WAIT_MS;
    int r = 0;
    while (message->id_key && (r = take_lines(server, message, reply, err)) == 0) {
        struct pollfd events[SERVER_PROCESS_EVENTS + 1];
        server_process_watch(server, true, events);
        r = schema_wait(events, ARRAY_LEN(events), asked->signals, deadline_ms, message->method,
                        err);
        if (r < 0 || (r = server_process_advance(server, events, err)) < 0)
            return r;
    }
    return r < 0 ? r : 0;
}

int schema_ask_stdio(struct runtime *runtime, const struct process *process, int signals,
                     struct listing *listing, struct error *err)
{
    struct asked_server asked = { .signals = signals };
    int r = server_process_start(&asked.process, runtime, process, NULL, err);
    if (r == 0)
        r = inquiry_list_tools(&(struct inquiry_transport){ exchange, &asked, "2024-11-05" },
                               listing, err);
    AUTO_BUFFER struct buffer log = buffer_with_limit(STDERR_SHOWN_MAX);
    server_log_append_tail(&asked.process.log, STDERR_SHOWN_MAX, &log);
    server_process_done(&asked.process);
    struct slice tail = slice_trim(buffer_slice(&log));
    if (r == 0 || tail.len == 0)
        return r;
    struct error reason = *err;
    return error_set(err, r, "%s; its stderr ends:\n%.*s", reason.text, (int)tail.len, tail.ptr);
}
