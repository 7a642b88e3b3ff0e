/* What the supervisor and box-mcp say to each other, as lib/wire/message.h messages. The supervisor
 * gives one order at a time. box-mcp makes any number of requests about it, and then sends
 * MCP_DONE, as it also does once it has started. */
#pragma once

#include "lib/wire/gateway.h"

#define MCP_REFUSED "MCP frame refused"

enum {
    MCP_SOCKET_FD = 3,
    MCP_WIRE_MAX = 8 * MCP_MESSAGE_MAX,
    MCP_FIELD_MAX = 256 * KIB, /* each string of a question */
    MCP_PAGE_WAIT_MS = 30000,
};

enum mcp_order_type {
    MCP_FROM_CLIENT = 1, /* the next bytes of a stdio client */
    MCP_FROM_SERVER,     /* the next bytes of a stdio server, or one message of a remote one */
    MCP_POST,            /* a request's body; or, once more, that Box's own exchange is over */
    MCP_VERDICT,         /* on a question that was pending */
    MCP_TICK,            /* the deadline has come */
    MCP_INQUIRE,         /* be the client, and ask for the tools */
    MCP_END,
};

/* Zero is a denial. */
enum mcp_verdict {
    MCP_DENIED = 0,
    MCP_DENIED_AS_TOOL,
    MCP_NOT_IN_CATALOG,
    MCP_PENDING,
    MCP_PERMITTED,
};

/* A connection is one run of a stdio server, or one request to a remote one. */
struct mcp_order {
    enum mcp_order_type type;
    int64_t connection, now_ms, ticket;
    enum mcp_verdict verdict;
    const char *session;
    const char *text; /* a request's path, a denial, or why a connection ends */
    struct slice bytes;
};

enum mcp_request_type {
    MCP_DECIDE = 1, /* mcp_question -> mcp_verdict, a denial's text */
    MCP_REPORT,     /* mcp_question: the call has had its result */
    MCP_INSTALL,    /* a catalog, as policy/catalog.h has it -> why not, or nothing */
    MCP_WITHDRAW,   /* why the server is closed for the run, or nothing */
    MCP_WARN,       /* whether it is a failure for the record, text */
    MCP_DONE,       /* mcp_outcome */
};

/* With no method, it is about the HTTP request. An absent string is NULL. */
struct mcp_question {
    const char *method, *tool, *prompt, *uri, *id, *traceparent;
    const char *catalog_gap; /* why the tool cannot be called */
    struct slice arguments;  /* as policy/codec.h has them */
    int64_t ticket;
    bool is_last; /* of its message */
};

struct mcp_outcome {
    struct slice to_client, to_server, to_log;
    const char *refusal; /* ends a stdio connection; NULL for none */
    /* Of a remote server. */
    enum gateway_verdict_kind kind;
    struct mcp_headers headers;
    /* Of a stdio server. */
    int64_t deadline_ms;
    bool awaits_server, holds_messages;
};

/* An order's type is its message's. */
void mcp_order_put(struct buffer *body, const struct mcp_order *value);
void mcp_order_get(struct message_reader *reader, struct mcp_order *value);
void mcp_question_put(struct buffer *body, const struct mcp_question *value);
void mcp_question_get(struct message_reader *reader, struct mcp_question *value);
void mcp_outcome_put(struct buffer *body, const struct mcp_outcome *value);
void mcp_outcome_get(struct message_reader *reader, struct mcp_outcome *value);
