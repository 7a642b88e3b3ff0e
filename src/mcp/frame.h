/* One JSON-RPC message, classified. Both transports use this. No I/O. */
#pragma once

#include "lib/wire/mcp.h"
#include "mcp/json_text.h"
#include "mcp/uri.h"

enum {
    FRAME_BYTES_MAX = MCP_MESSAGE_MAX,
    FRAME_ID_MAX = 1024,        /* as written */
    FRAME_FIELD_MAX = 64 * KIB, /* a method, name, URI or cursor */
};

enum {
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_CONNECTION_ENDED = -32000,
    RPC_DENIED = -32001,
    RPC_DISCOVERY_FAILED = -32002,
    RPC_NOT_IN_CATALOG = -32003,
};

/* What a message from either side has. Its slices point into `text`, and are empty if absent. */
struct frame {
    struct slice text;
    struct slice id, params, result, error;
    char *method; /* NULL in a reply */
    char *id_key; /* the same for two spellings of an id; NULL unless a string or number */
    bool is_2_0;
};

/* Reads the envelope into a zeroed `frame`. Gives -E2BIG past a limit, or else -EBADMSG. */
int frame_read(struct slice text, struct frame *frame, struct error *err) MUST_CHECK;
void frame_done(struct frame *frame);
#define AUTO_FRAME AUTO(frame_done)

/* Whether a client that reads more leniently than Box could find a result in the text. */
bool frame_may_hold_result(struct slice text);
/* Takes a server's next message. `batch` starts on its text, which may also be a single one. */
bool frame_take_from_batch(struct scanner *batch, struct slice *ret);

/* Whether the object has a key of JSON-RPC's own, in any case. */
bool frame_has_envelope_key(json_t *object);

bool frame_calls(const struct frame *frame, const char *method);
/* The `id_key` of an id's text, on the heap, or NULL. */
char *frame_key_of_id(struct slice id) MUST_CHECK;
/* These append a reply, with no line break. An empty `id` is written as null. */
void frame_append_empty_result(struct buffer *out, struct slice id);
void frame_append_error(struct buffer *out, struct slice id, int code, const char *message);

/* A client's message, with what is decided about it. */
struct client_frame {
    struct frame frame;
    json_t *json;
    const char *tool, *prompt, *cursor, *traceparent; /* each may be NULL */
    struct uri_readings uri;
    json_t *arguments, *meta;
    struct slice arguments_text;
    const char *params_problem;
    bool is_stateless; /* it names its protocol revision, and so needs no handshake */
    /* Of a call that is repeated because its server wanted input. */
    bool is_repeated, has_answers;
    const char *state;
    /* The part of the text that the server must not get as it is, and what it gets instead. */
    struct slice replaced;
    struct buffer replacement;
};

/* Refuses whatever a server might understand differently. `client` starts zeroed. */
int client_frame_read(struct slice text, struct client_frame *client, struct error *err) MUST_CHECK;
void client_frame_done(struct client_frame *client);
#define AUTO_CLIENT_FRAME AUTO(client_frame_done)

/* Appends the text that the server is to receive. */
void client_frame_append(struct buffer *out, const struct client_frame *client);
