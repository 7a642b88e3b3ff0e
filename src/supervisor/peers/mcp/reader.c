#include "supervisor/peers/mcp/reader.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include "config/config.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/sys/helper.h"
#include "lib/sys/spawn.h"
#include "lib/sys/thread.h"
#include "policy/catalog.h"

enum {
    STALL_MAX_S = 60
};

int mcp_list_servers(const struct config *config, struct strings *names, struct error *err)
{
    for (size_t i = 0; i < config->server_count; i++)
        strings_add(names, config->servers[i].name);
    for (size_t i = 0; i < config->route_count; i++)
        if (config->routes[i].is_mcp)
            strings_add(names, config->routes[i].name);
    return catalog_check_namespaces(names, err);
}

static bool serve_until_done(struct mcp_connection *connection)
{
    struct message *last = &connection->last;
    do {
        if (message_receive(connection->reader->socket, MCP_WIRE_MAX, last) < 0)
            return false;
    } while (last->type != MCP_DONE && mcp_serve_request(connection));
    mcp_outcome_get(&last->reader, &connection->outcome);
    return last->type == MCP_DONE && message_reader_finished(&last->reader);
}

static int start(struct mcp_reader *reader, struct error *err)
{
    AUTO_CLOSE int theirs = -1;
    reader->closure_fd = eventfd(0, EFD_CLOEXEC);
    if (reader->closure_fd < 0 || socket_pair(&reader->socket, &theirs) < 0)
        return error_system(err, -errno, "cannot start box-mcp");
    socket_limit_waits(reader->socket, STALL_MAX_S);
    char *argv[] = { NULL, reader->is_remote ? "http" : "stdio", (char *)reader->name, NULL };
    int fds[] = { SPAWN_DEV_NULL, SPAWN_DEV_NULL, SPAWN_DEV_NULL, [MCP_SOCKET_FD] = theirs };
    reader->pid = helper_start("mcp", argv, (struct spawn){ 0 }, fds, ARRAY_LEN(fds), err);
    fd_close(&theirs);
    if (reader->pid < 0)
        return reader->pid;

    AUTO(mcp_connection_done) struct mcp_connection first = { .reader = reader };
    const char *failure = serve_until_done(&first) ? first.outcome.refusal : "it died";
    return failure ? error_set(err, -EIO, "cannot start box-mcp: %s", failure) : 0;
}

int mcp_readers_start(const struct config *config, struct enforcer *enforcer,
                      struct telemetry *telemetry, struct mcp_readers **ret, struct error *err)
{
    struct mcp_readers *readers = *ret = NEW(struct mcp_readers);
    readers->enforcer = enforcer;
    readers->telemetry = telemetry;
    size_t table_count = config->server_count + config->route_count;
    readers->items = memory_zeroed(table_count + 1, sizeof(*readers->items));
    int r = 0;
    for (size_t i = 0; r == 0 && i < table_count; i++) {
        const struct route *route =
            i < config->server_count ? NULL : &config->routes[i - config->server_count];
        if (route && !route->is_mcp)
            continue;
        struct mcp_reader *reader = &readers->items[readers->count++];
        *reader = (struct mcp_reader){ readers,
                                       route ? route->name : config->servers[i].name,
                                       route,
                                       .closure_fd = -1,
                                       .lock = PTHREAD_MUTEX_INITIALIZER,
                                       .socket = -1 };
        r = start(reader, err);
    }
    if (readers->count == 0)
        mcp_record_completion(readers);
    return r;
}

static void stop(struct mcp_reader *reader)
{
    if (reader->pid > 0 && kill(reader->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(reader->pid, NULL, 0));
    reader->pid = 0;
    fd_close(&reader->socket);
}

void mcp_readers_free(struct mcp_readers *readers)
{
    if (!readers)
        return;
    for (size_t i = 0; i < readers->count; i++) {
        stop(&readers->items[i]);
        fd_close(&readers->items[i].closure_fd);
        free(readers->items[i].closure);
    }
    free(readers->items);
    free(readers);
}

struct mcp_reader *mcp_readers_find(struct mcp_readers *readers, const char *name)
{
    for (size_t i = 0; i < readers->count; i++)
        if (text_equal(readers->items[i].name, name))
            return &readers->items[i];
    return NULL;
}

int mcp_reader_check(struct mcp_reader *reader, struct error *err)
{
    AUTO_LOCK(&reader->lock);
    return reader->closure ? error_set(err, -EPROTO, "%s", reader->closure) : 0;
}

/* An answer of "once" is kept for its asker. Negative, to be neither a process nor a request. */
static void describe_client(const struct asker *asker, struct asker_facts *ret)
{
    ret->id = -((const struct mcp_connection *)asker)->number;
}

struct mcp_connection mcp_connect(struct mcp_reader *reader)
{
    struct mcp_readers *all = reader->all;
    return (struct mcp_connection){ { describe_client },
                                    reader,
                                    ++all->connections_begun * (int64_t)all->count +
                                        (reader - all->items),
                                    .outcome.deadline_ms = INT64_MAX };
}

void mcp_connection_done(struct mcp_connection *connection)
{
    AUTO_BUFFER struct buffer unheard = buffer_with_limit(DENIAL_TEXT_MAX);
    while (connection->wait_count > 0)
        mcp_end_wait(connection, 0, &unheard);
    free(take_ptr(&connection->waits));
    message_done(&connection->last);
}

void mcp_give_order(struct mcp_connection *connection, struct mcp_order order)
{
    struct mcp_reader *reader = connection->reader;
    AUTO_BUFFER struct buffer body = buffer_with_limit(MCP_WIRE_MAX);
    AUTO_LOCK(&reader->lock);
    if (reader->findings && order.type == MCP_POST)
        order.type = MCP_INQUIRE;
    order.connection = connection->number;
    order.now_ms = clock_monotonic_ms();
    mcp_order_put(&body, &order);
    if (reader->socket >= 0 && (message_send(reader->socket, order.type, &body, NULL, 0) < 0 ||
                                !serve_until_done(connection))) {
        AUTO_FREE char *why = string_format(
            "MCP server \"%s\" is closed, because the process that reads its messages has failed",
            reader->name);
        log_warning("%s", why);
        stop(reader);
        mcp_withdraw(reader, why);
    }
    if (reader->socket < 0)
        connection->outcome = (struct mcp_outcome){ .refusal = reader->closure };
    if (reader->findings)
        reader->findings->heard_ms = order.now_ms;
    if (reader->findings && connection->outcome.refusal)
        error_describe(&reader->findings->failure, "%s", connection->outcome.refusal);
}

void mcp_collect(struct mcp_connection *connection, size_t index)
{
    AUTO_BUFFER struct buffer denial = buffer_with_limit(DENIAL_TEXT_MAX);
    mcp_give_order(connection, mcp_end_wait(connection, index, &denial));
}
