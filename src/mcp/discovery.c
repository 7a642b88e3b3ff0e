#include "mcp/discovery.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "config/config.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "mcp/tool_types.h"
#include "supervisor/records/telemetry.h"

#define FAILED_DURING "MCP server \"%s\" failed during %s"

struct unfinished {
    char *connection;
    struct listing listing;
};

struct known_server {
    struct mcp_server server;
    struct discovery *discovery;

    pthread_mutex_t lock;    /* guards the rest */
    struct listing accepted; /* zeroed while no catalog is in force */
    struct unfinished unfinished[DISCOVERY_UNFINISHED_MAX]; /* oldest first */
    size_t unfinished_count;
    int catalogs_installed;
    const char *failed_step;
    bool is_settled;
    bool offers_no_tools;
};

struct discovery {
    struct telemetry *telemetry;
    struct known_server *servers;
    size_t count;
    _Atomic size_t settled_count;
};

static struct known_server *lock(struct mcp_server *server)
{
    struct known_server *known = (struct known_server *)server;
    pthread_mutex_lock(&known->lock);
    return known;
}

static void unlock(struct known_server **known)
{
    pthread_mutex_unlock(&(*known)->lock);
}
#define AUTO_UNLOCK AUTO(unlock)

static void record_completion(const struct discovery *discovery)
{
    AUTO_STRINGS struct strings held = { 0 };
    for (size_t i = 0; i < discovery->count; i++) {
        const struct mcp_server *server = &discovery->servers[i].server;
        if (enforcer_awaits_server(server->enforcer, server->name))
            strings_add(&held, server->name);
    }
    AUTO_FREE char *names = strings_join(&held, "\", \"");
    AUTO_FREE char *detail = held.count ? string_format("degraded [\"%s\"]", names) : NULL;
    telemetry_record_control(discovery->telemetry, "discovery_complete", "policy", detail, NULL);
}

static void settle(struct known_server *known)
{
    if (!known->is_settled && ++known->discovery->settled_count == known->discovery->count)
        record_completion(known->discovery);
    known->is_settled = true;
}

void discovery_list_servers(const struct config *config, struct strings *names)
{
    for (size_t i = 0; i < config->server_count; i++)
        strings_add(names, config->servers[i].name);
    for (size_t i = 0; i < config->route_count; i++)
        if (config->routes[i].is_mcp)
            strings_add(names, config->routes[i].name);
}

static int add_server(struct discovery *discovery, struct mcp_server server)
{
    server.failure_fd = server.is_remote ? -1 : or_errno(eventfd(0, EFD_CLOEXEC));
    discovery->servers[discovery->count++] = (struct known_server){
        .server = server, .discovery = discovery, .lock = PTHREAD_MUTEX_INITIALIZER
    };
    return server.is_remote ? 0 : server.failure_fd;
}

int discovery_new(const struct config *config, struct enforcer *enforcer,
                  struct telemetry *telemetry, struct discovery **ret, struct error *err)
{
    struct discovery *discovery = NEW(struct discovery);
    discovery->telemetry = telemetry;
    discovery->servers =
        memory_zeroed(config->server_count + config->route_count + 1, sizeof(struct known_server));
    int r = 0;
    for (size_t i = 0; r >= 0 && i < config->server_count; i++)
        r = add_server(discovery,
                       (struct mcp_server){ config->servers[i].name, false, enforcer, -1 });
    for (size_t i = 0; r >= 0 && i < config->route_count; i++)
        if (config->routes[i].is_mcp)
            r = add_server(discovery,
                           (struct mcp_server){ config->routes[i].name, true, enforcer, -1 });
    if (r < 0) {
        discovery_free(discovery);
        return error_system(err, r, "cannot set up the MCP servers");
    }
    if (discovery->count == 0)
        record_completion(discovery);
    *ret = discovery;
    return 0;
}

/* The caller owns the listing. */
static struct listing take_unfinished(struct known_server *known, size_t index)
{
    struct listing listing = known->unfinished[index].listing;
    free(known->unfinished[index].connection);
    for (known->unfinished_count--; index < known->unfinished_count; index++)
        known->unfinished[index] = known->unfinished[index + 1];
    return listing;
}

static void drop_unfinished(struct known_server *known, size_t index)
{
    struct listing listing = take_unfinished(known, index);
    listing_done(&listing);
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;
    for (size_t i = 0; i < discovery->count; i++) {
        struct known_server *known = &discovery->servers[i];
        while (known->unfinished_count > 0)
            drop_unfinished(known, 0);
        listing_done(&known->accepted);
        fd_close(&known->server.failure_fd);
    }
    free(discovery->servers);
    free(discovery);
}

struct mcp_server *discovery_find(struct discovery *discovery, const char *name)
{
    for (size_t i = 0; i < discovery->count; i++)
        if (text_equal(discovery->servers[i].server.name, name))
            return &discovery->servers[i].server;
    return NULL;
}

const char *discovery_refuse_tool(struct mcp_server *server, const char *tool)
{
    AUTO_UNLOCK struct known_server *known = lock(server);
    if (!known->accepted.tools)
        return DISCOVERY_NO_CATALOG;
    return json_object_get(known->accepted.tools, tool)
               ? NULL
               : "the tool is not in the accepted MCP catalog";
}

int discovery_check(struct mcp_server *server, struct error *err)
{
    AUTO_UNLOCK struct known_server *known = lock(server);
    return known->failed_step
               ? error_set(err, -EPROTO, FAILED_DURING, server->name, known->failed_step)
               : 0;
}

static void withdraw(struct known_server *known)
{
    struct error never_set;
    enforcer_set_catalog(known->server.enforcer, known->server.name, NULL, &never_set);
    listing_done(&known->accepted);
    settle(known);
}

static void fail(struct known_server *known, const char *step, const char *why)
{
    const struct mcp_server *server = &known->server;
    struct error warning;
    if (server->is_remote)
        error_describe(&warning, "staging remote MCP catalog for \"%s\" failed: %s", server->name,
                       why);
    else
        error_describe(&warning, "MCP server \"%s\" %s failed: %s", server->name, step, why);
    /* The lines of a policy's refusal that follow the first show the place. */
    log_warning("%.*s", (int)strcspn(warning.text, "\n"), warning.text);
    telemetry_record_control(known->discovery->telemetry, "schema_installed", server->name, NULL,
                             warning.text);
    if (!server->is_remote && known->accepted.tools)
        return;
    withdraw(known);
    if (!server->is_remote) {
        known->failed_step = step;
        eventfd_write(server->failure_fd, 1);
    }
}

static void install(struct known_server *known, struct listing *listing)
{
    const struct mcp_server *server = &known->server;
    if (known->accepted.tools && listing_equal(&known->accepted, listing))
        return;
    if (known->accepted.tools && known->catalogs_installed > DISCOVERY_CHANGES_MAX) {
        log_warning(
            "MCP server \"%s\" has changed its tools %d times, so its catalog stays as it is",
            server->name, DISCOVERY_CHANGES_MAX);
        return;
    }
    struct error err;
    struct catalog *catalog;
    if (tool_types_build(server->name, listing, &catalog, &err) < 0) {
        fail(known, "schema generation", err.text);
        return;
    }
    AUTO_FREE char *detail = string_format("%zu tools", catalog->tool_count);
    if (enforcer_set_catalog(server->enforcer, server->name, catalog, &err) < 0) {
        fail(known, "policy staging", err.text);
        return;
    }
    listing_done(&known->accepted);
    known->accepted = *listing;
    *listing = (struct listing){ 0 };
    known->catalogs_installed++;
    telemetry_record_control(known->discovery->telemetry, "schema_installed", server->name, detail,
                             NULL);
    settle(known);
}

static bool resume(struct known_server *known, const char *connection, const char *cursor,
                   struct listing *ret)
{
    for (size_t i = known->unfinished_count; i-- > 0;) {
        if (text_equal(known->unfinished[i].connection, connection) &&
            text_equal(listing_next_cursor(&known->unfinished[i].listing), cursor)) {
            *ret = take_unfinished(known, i);
            return true;
        }
    }
    return false;
}

static void set_aside(struct known_server *known, const char *connection, struct listing *listing)
{
    if (known->unfinished_count == DISCOVERY_UNFINISHED_MAX)
        drop_unfinished(known, 0);
    known->unfinished[known->unfinished_count++] =
        (struct unfinished){ string_copy(connection), *listing };
    *listing = (struct listing){ 0 };
}

void discovery_take_page(struct mcp_server *server, const char *connection, const char *cursor,
                         const struct frame *reply)
{
    AUTO_UNLOCK struct known_server *known = lock(server);
    AUTO_LISTING struct listing listing = { 0 };
    struct error err;
    if (known->failed_step || (cursor && !resume(known, connection, cursor, &listing)))
        return;
    bool has_no_tools = !known->accepted.tools && !cursor && reply->error.len > 0 &&
                        (known->offers_no_tools || listing_is_unsupported(reply));
    if (has_no_tools)
        withdraw(known);
    else if (listing_add_page(&listing, reply, &err) < 0)
        fail(known, "catalog capture", err.text);
    else if (listing.is_whole)
        install(known, &listing);
    else
        set_aside(known, connection, &listing);
}

void discovery_take_handshake(struct mcp_server *server, const struct frame *reply)
{
    AUTO_UNLOCK struct known_server *known = lock(server);
    known->offers_no_tools = listing_is_unoffered(reply);
    if (known->offers_no_tools && !known->accepted.tools)
        withdraw(known);
}

void discovery_note_denied_listing(struct mcp_server *server)
{
    AUTO_UNLOCK struct known_server *known = lock(server);
    if (known->is_settled)
        return;
    log_warning("discovery denied tools/list for [\"%s\"]; none of its tools can be called",
                server->name);
    withdraw(known);
}

int discovery_note_overdue(struct mcp_server *server, struct error *err)
{
    static const char step[] = "capture deadline";
    AUTO_UNLOCK struct known_server *known = lock(server);
    error_describe(err, "no reply to tools/list within %d s", LISTING_PAGE_WAIT_MS / 1000);
    if (!known->failed_step)
        fail(known, step, err->text);
    return error_set(err, -ETIMEDOUT, FAILED_DURING, server->name, step);
}

void discovery_forget_connection(struct mcp_server *server, const char *connection)
{
    AUTO_UNLOCK struct known_server *known = lock(server);
    for (size_t i = known->unfinished_count; i-- > 0;)
        if (text_equal(known->unfinished[i].connection, connection))
            drop_unfinished(known, i);
}
