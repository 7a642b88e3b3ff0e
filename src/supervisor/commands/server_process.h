/* A stdio server in its sandbox, with pipes for its three streams. */
#pragma once

#include <poll.h>

#include "supervisor/commands/server_lines.h"
#include "supervisor/commands/server_log.h"
#include "supervisor/commands/tool.h"

struct server_process {
    struct tool tool;
    struct server_log log;
    int streams[3]; /* our ends, by the server's numbers; each is -1 once closed */
    struct outbox input;
    struct line_reader output;
    bool has_ended;
    int wait_status;
};

/* Call server_process_done() either way. `variables` are the alias's, or NULL. Only those that the
 * table's `inherit_env` names reach the server. */
int server_process_start(struct server_process *server, struct runtime *runtime,
                         const struct process *process, const struct strings *variables,
                         struct error *err) MUST_CHECK;
/* Kills what still runs. */
void server_process_done(struct server_process *server);

enum {
    SERVER_PROCESS_EVENTS = 4
};

/* Fills in what to poll for. Without `takes_output`, the server's stdout is left to fill up. */
void server_process_watch(const struct server_process *server, bool takes_output,
                          struct pollfd events[SERVER_PROCESS_EVENTS]);
/* Does what poll() found ready. Take every line of `output` before the next call. `has_ended` is
 * set only once the last of the output has been read. */
int server_process_advance(struct server_process *server,
                           const struct pollfd events[SERVER_PROCESS_EVENTS], struct error *err)
    MUST_CHECK;
/* Writes what the server's stdin takes of `input` now. */
void server_process_flush(struct server_process *server);

/* "exited with status 3" or "was killed by signal 9", on the heap. */
char *server_process_describe_end(const struct server_process *server) MUST_CHECK;
