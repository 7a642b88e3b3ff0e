/* Each declared MCP server has a reader: a box-mcp process, which parses what the server and its
 * clients say. The supervisor hands it those bytes unread, and trusts nothing that comes back.
 * Any thread may call these functions. */
#pragma once

#include <pthread.h>

#include "lib/wire/mcp.h"
#include "supervisor/decide/enforcer.h"

struct config;

/* What `policy generate-schema` learns of a server. */
struct mcp_findings {
    struct catalog *catalog;
    struct error failure;
    _Atomic int64_t heard_ms;
};

struct mcp_reader {
    struct mcp_readers *all;
    const char *name;
    bool is_remote;
    int closure_fd; /* becomes readable once the server is closed for the rest of the run */

    pthread_mutex_t lock; /* guards the rest, and is taken before the enforcer's */
    pid_t pid;
    int socket;
    char *closure; /* why; it never changes once it is set */
    bool is_settled;
    struct mcp_findings *findings; /* if not NULL, Box is the client and nothing is decided */
};

struct mcp_readers {
    struct enforcer *enforcer;
    struct telemetry *telemetry;
    struct mcp_reader *items;
    size_t count;
    _Atomic size_t settled_count;
    _Atomic int64_t connections_begun;
};

/* Adds the names of the declared servers, stdio ones first, and checks them. */
int mcp_list_servers(const struct config *config, struct strings *names, struct error *err)
    MUST_CHECK;

/* The readers end with the calling thread. The arguments must outlive them; `telemetry` may be
 * NULL. Call mcp_readers_free() either way. */
int mcp_readers_start(const struct config *config, struct enforcer *enforcer,
                      struct telemetry *telemetry, struct mcp_readers **ret, struct error *err)
    MUST_CHECK;
/* Accepts NULL. */
void mcp_readers_free(struct mcp_readers *readers);
struct mcp_reader *mcp_readers_find(struct mcp_readers *readers, const char *name);
/* Says why, if the server is closed. */
int mcp_reader_check(struct mcp_reader *reader, struct error *err) MUST_CHECK;

struct mcp_wait {
    struct pending_decision *pending;
    struct message request; /* which holds `question` */
    struct mcp_question question;
};

/* One thread's use of a reader. */
struct mcp_connection {
    struct asker asker; /* of a stdio server's questions */
    struct mcp_reader *reader;
    int64_t number;
    const struct question *http; /* of the request to a remote server, which is still undecided */
    bool http_is_permitted;
    struct mcp_wait *waits;
    size_t wait_count;
    struct message last;
    struct mcp_outcome outcome; /* of the last order; it points into `last` */
};

struct mcp_connection mcp_connect(struct mcp_reader *reader);
/* Withdraws the questions that are pending. */
void mcp_connection_done(struct mcp_connection *connection);

/* These two set the outcome. If the reader has died, stalls or says something malformed, that is
 * a refusal, and the server is closed. */
void mcp_give_order(struct mcp_connection *connection, struct mcp_order order);
/* Ends one of the waits, and passes its verdict on. */
void mcp_collect(struct mcp_connection *connection, size_t index);

/* requests.c: all that a reader can have the supervisor do. All but mcp_end_wait() need its lock.
 */

/* Carries out the request in `connection->last`. Returns false if it is malformed. */
bool mcp_serve_request(struct mcp_connection *connection) MUST_CHECK;
/* Removes one of the waits, unless the operator is asked a second question about it. Returns the
 * order that tells the reader, which points into `text`. */
struct mcp_order mcp_end_wait(struct mcp_connection *connection, size_t index, struct buffer *text);
/* Withdraws the server's tools. A `closure` that is not empty also closes it. */
void mcp_withdraw(struct mcp_reader *reader, const char *closure);
void mcp_record_completion(const struct mcp_readers *readers);
