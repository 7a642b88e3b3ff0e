/* A stdio server in its sandbox, with pipes for its three streams and a connection to its reader.
 */
#pragma once

#include <poll.h>

#include "supervisor/commands/tool.h"
#include "supervisor/peers/mcp/reader.h"
#include "supervisor/peers/mcp/server_log.h"

struct outbox {
    struct buffer bytes;
    size_t sent;
};
/* Writes what `fd` takes. Once its reader has gone, this drops the rest and returns false. */
bool outbox_flush(struct outbox *outbox, int fd);
static inline size_t outbox_len(const struct outbox *outbox)
{
    return outbox->bytes.len - outbox->sent;
}
struct server_process {
    struct tool tool;
    struct server_log log;
    int streams[3]; /* our ends, by the server's numbers; each is -1 once closed */
    struct mcp_connection connection;
    struct outbox input, to_client;
    bool has_ended;
    int wait_status;
};

/* Call server_process_done() either way. `variables` are the alias's, or NULL. Only those that the
 * table's `inherit_env` names reach the server. */
int server_process_start(struct server_process *server, struct runtime *runtime,
                         const struct process *process, const struct strings *arguments,
                         const struct strings *variables, struct error *err) MUST_CHECK;
/* Kills what still runs. */
void server_process_done(struct server_process *server);

enum {
    SERVER_PROCESS_EVENTS = 4
};

/* Fills in what to poll for. Without `takes_output`, the server's stdout is left to fill up. */
void server_process_watch(const struct server_process *server, bool takes_output,
                          struct pollfd events[SERVER_PROCESS_EVENTS]);
/* Does what poll() found ready, and minds the reader's deadline. `has_ended` is set only once the
 * last of the output has been read. Failure ends the connection, here and in the next three. */
int server_process_advance(struct server_process *server,
                           const struct pollfd events[SERVER_PROCESS_EVENTS], struct error *err)
    MUST_CHECK;
int server_process_order(struct server_process *server, struct mcp_order order, struct error *err);
/* Queues what the connection's last order has brought about. */
int server_process_deliver(struct server_process *server, struct error *err) MUST_CHECK;
/* Hands the reader what `fd` has. Returns 1 if there was something, and sets *has_ended at its end.
 */
int server_process_pump(struct server_process *server, int fd, enum mcp_order_type side,
                        bool *has_ended, struct error *err) MUST_CHECK;
/* Writes what the server's stdin takes of `input` now. */
void server_process_flush(struct server_process *server);
