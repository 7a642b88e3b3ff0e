#include "supervisor/peers/mcp/inquiry.h"

#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/sys/spawn.h"
#include "lib/sys/thread.h"
#include "policy/catalog.h"
#include "supervisor/peers/mcp/server_process.h"
#include "supervisor/peers/setup.h"
#include "supervisor/state/box_socket.h"

enum {
    SHOWN_MAX = 2048, /* of a server's stderr, or of its error page */
    TICK_MS = 1000,
};

int mcp_find_endpoint(const struct route *route, struct mcp_endpoint *ret, struct error *err)
{
    for (size_t i = 0; i < route->destination_count; i++) {
        const struct destination *destination = &route->destinations[i];
        if (destination->subdomains)
            continue;
        unsigned port = destination->port ?: 443;
        bool has_path = destination->path_match != PATH_MATCH_ANY && destination->path[0] == '/';
        *ret =
            (struct mcp_endpoint){ destination->host, port, has_path ? destination->path : "/mcp",
                                   port == 443 || route_credential(route)->source != SECRET_NONE };
        return 0;
    }
    return error_set(err, -EINVAL, "each of its destinations is a wildcard; add its exact host");
}

static int follow_stdio(struct server_process *server, int signals, struct error *err)
{
    int r = server_process_order(server, (struct mcp_order){ .type = MCP_INQUIRE }, err);
    while (r == 0 && server->connection.outcome.awaits_server && !server->has_ended) {
        struct pollfd events[] = { [SERVER_PROCESS_EVENTS] = { signals, POLLIN, 0 } };
        server_process_watch(server, true, events);
        poll(events, ARRAY_LEN(events), TICK_MS);
        r = events[SERVER_PROCESS_EVENTS].revents ? error_set(err, -EINTR, "interrupted")
                                                  : server_process_advance(server, events, err);
    }
    if (r < 0 || !server->connection.outcome.awaits_server)
        return r;
    AUTO_FREE char *end = spawn_describe_end(server->wait_status);
    return error_set(err, -ECONNRESET, "it %s before it answered %s", end,
                     server->connection.outcome.headers.method);
}

static int ask_stdio(struct runtime *runtime, const struct process *process, int signals,
                     struct error *err)
{
    if (process->table->has_wildcards)
        return error_set(err, -EINVAL, "its `command` has a `*`, which only a client can fill in");
    AUTO(server_process_done) struct server_process server;
    int r = server_process_start(&server, runtime, process, &(struct strings){ 0 }, NULL, err)
                ?: follow_stdio(&server, signals, err);
    AUTO_BUFFER struct buffer log = buffer_with_limit(SHOWN_MAX);
    server_log_append_tail(&server.log, SHOWN_MAX, &log);
    struct slice tail = slice_trim(buffer_slice(&log));
    if (r == 0 || tail.len == 0)
        return r;
    return error_set(err, r, "%s; its stderr ends:\n%.*s", err->text, SLICE_FORMAT(tail));
}

static int read_to_end(int client, struct mcp_reader *reader, int signals, struct buffer *reply,
                       struct error *err)
{
    for (;;) {
        struct pollfd events[] = { { client, POLLIN, 0 }, { signals, POLLIN, 0 } };
        poll(events, ARRAY_LEN(events), TICK_MS);
        if (events[1].revents)
            return error_set(err, -EINTR, "interrupted");
        if (clock_monotonic_ms() > reader->findings->heard_ms + MCP_PAGE_WAIT_MS)
            return error_set(err, -ETIMEDOUT, "no reply within %d s", MCP_PAGE_WAIT_MS / 1000);
        char chunk[SHOWN_MAX];
        ssize_t len = events[0].revents ? read(client, chunk, sizeof(chunk)) : 0;
        if (events[0].revents && (len <= 0 || !buffer_append(reply, chunk, (size_t)len)))
            return 0;
    }
}

/* One empty request sets it all off: the gateway first sends what the reader asks it to, as it does
 * before a client's call. What comes back here is only shown, and only if that has failed. */
static int ask_remote(struct runtime *runtime, const struct route *route, struct mcp_reader *reader,
                      int signals, struct error *err)
{
    struct mcp_endpoint endpoint;
    int r = mcp_find_endpoint(route, &endpoint, err);
    if (r < 0)
        return r;
    AUTO_FREE char *authority = string_format(strchr(endpoint.host, ':') ? "[%s]:%u" : "%s:%u",
                                              endpoint.host, endpoint.port);
    AUTO_FREE char *request = string_format(
        "POST %s://%s%s HTTP/1.0\r\nContent-Type: application/json\r\nUser-Agent: "
        "strands-box/" BOX_VERSION
        "\r\nAccept: application/json, text/event-stream\r\nMcp-Method: initialize\r\n\r\n",
        endpoint.uses_tls ? "https" : "http", authority, endpoint.path);
    /* No broker listens on that path, and no server's view has it. */
    struct box_socket proxy = { 0 };
    if ((r = box_socket_open(&proxy, runtime->box_dir, SHIM_SOCKET_PATH, err)) < 0)
        return r;
    AUTO_CLOSE int client = setup_connect(proxy.path);
    int listener_id =
        client < 0 ? client
                   : egress_add_listener(runtime->egress, CONTROL_ADD_SUPERVISOR, proxy.listener);
    box_socket_close(&proxy, SHUT_RDWR);
    if (listener_id < 0 || (r = file_write_all(client, slice_of_string(request))) < 0)
        return error_system(err, r ?: listener_id, "cannot reach the gateway");
    AUTO_BUFFER struct buffer reply = buffer_with_limit(2 * (size_t)SHOWN_MAX);
    r = read_to_end(client, reader, signals, &reply, err);
    egress_remove_listener(runtime->egress, listener_id);
    const char *text = buffer_string(&reply);
    if (r == 0)
        error_describe(err, "%s%s answered %.*s: %s", authority, endpoint.path,
                       (int)strcspn(text, "\r"), text,
                       (strstr(text, "\r\n\r\n") ?: "\r\n\r\n") + 4);
    return r;
}

static void set_findings(struct mcp_reader *reader, struct mcp_findings *findings)
{
    AUTO_LOCK(&reader->lock);
    reader->findings = findings;
}

int mcp_inquire(struct runtime *runtime, const struct process *process, const struct route *route,
                int signals, struct catalog **ret, struct error *err)
{
    struct mcp_reader *reader =
        mcp_readers_find(runtime->mcp, process ? process->table->name : route->name);
    struct mcp_findings findings = { .heard_ms = clock_monotonic_ms() };
    set_findings(reader, &findings);
    int r = process ? ask_stdio(runtime, process, signals, err)
                    : ask_remote(runtime, route, reader, signals, err);
    set_findings(reader, NULL);
    if (r == 0 && *findings.failure.text)
        r = error_set(err, -EPROTO, "%s", findings.failure.text);
    if (r < 0)
        catalog_free(take_ptr(&findings.catalog));
    *ret = findings.catalog;
    return *ret ? 0 : r ?: -EPROTO;
}
