/* What a run knows of its MCP servers' tools. It learns them from the client's own tools/list, and
 * puts each catalog in force with the rules that name it. Any thread may call these functions. */
#pragma once

#include "mcp/frame.h"
#include "supervisor/decide/enforcer.h"

enum {
    DISCOVERY_UNFINISHED_MAX = 4, /* lists of one server; the oldest is dropped */
    DISCOVERY_CHANGES_MAX = 16,   /* of one server's catalog */
};

#define DISCOVERY_NO_CATALOG "the MCP tool catalog is not accepted"

struct config;
struct discovery;
struct telemetry;

struct mcp_server {
    const char *name;
    bool is_remote;
    struct enforcer *enforcer;
    /* Becomes readable once a stdio server has failed for the rest of the run. */
    int failure_fd;
};

/* Adds the names of the declared servers, stdio ones first. */
void discovery_list_servers(const struct config *config, struct strings *names);

/* The arguments must outlive the result. `telemetry` may be NULL. */
int discovery_new(const struct config *config, struct enforcer *enforcer,
                  struct telemetry *telemetry, struct discovery **ret, struct error *err)
    MUST_CHECK;
/* Accepts NULL. */
void discovery_free(struct discovery *discovery);
/* NULL if no table has that name. */
struct mcp_server *discovery_find(struct discovery *discovery, const char *name);

/* NULL if the server's catalog has the tool, or else the refusal's text. */
const char *discovery_refuse_tool(struct mcp_server *server, const char *tool) MUST_CHECK;
/* Gives 'MCP server "x" failed during <step>' once `failure_fd` is readable, and zero before. */
int discovery_check(struct mcp_server *server, struct error *err) MUST_CHECK;

/* Takes the reply to a tools/list that carried `cursor`, which may be NULL. When that completes a
 * list, the catalog is in force on return. Afterwards, see discovery_check(). */
void discovery_take_page(struct mcp_server *server, const char *connection, const char *cursor,
                         const struct frame *reply);
void discovery_take_handshake(struct mcp_server *server, const struct frame *reply);
void discovery_note_denied_listing(struct mcp_server *server);
/* A page is overdue. Describes that for the client, and returns a negative errno. */
int discovery_note_overdue(struct mcp_server *server, struct error *err);
void discovery_forget_connection(struct mcp_server *server, const char *connection);
