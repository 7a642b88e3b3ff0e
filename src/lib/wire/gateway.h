/* What the supervisor and the gateway say to each other, as lib/wire/message.h messages. Both
 * programs come from one build, so nothing here is versioned. */
#pragma once

#include "lib/http/head.h"
#include "lib/wire/message.h"

/* The gateway's descriptors at its start. */
enum {
    GATEWAY_CONTROL_FD = 3,
    GATEWAY_QUESTIONS_FD,
    GATEWAY_CHANGES_FD, /* a file of one uint64_t, which moves when a verdict may have changed */
};

/* What the box's SDKs sign with. It is the example of AWS's documentation. */
#define AWS_EXAMPLE_KEY_ID "AKIAIOSFODNN7EXAMPLE"

/* The box's name for the host's 127.0.0.1. */
#define HOST_LOOPBACK_NAME "host.box.internal"

enum {
    SETUP_MAX = 16 * MIB,
    MCP_MESSAGE_MAX = 16 * MIB,
    QUESTION_MAX = MCP_MESSAGE_MAX + MIB,
    SECRET_OUTPUT_MAX = MIB,
    COMMAND_TOKEN_LEN = 32,
    GATEWAY_DRAIN_MS = 2000,  /* for open streams to finish, once the control socket has ended */
    GATEWAY_REPORT_MS = 1000, /* and then for the rest to be reset and reported */
};

enum control_type {
    /* From the supervisor. */
    CONTROL_SETUP =
        1, /* from supervisor/peers/setup.c to settings.c; the receiver's socket, if any */
    CONTROL_ADD_PROXY,       /* id; a listening socket */
    CONTROL_ADD_RECEIVER,    /* the same */
    CONTROL_ADD_SUPERVISOR,  /* the same, of a proxy whose tunnels carry plain HTTP */
    CONTROL_ADD_INGRESS,     /* the same */
    CONTROL_ADD_NAME_SERVER, /* id; a datagram socket */
    /* A trapped connect(): a listener's id, to end it with; a socket. On that socket come the
     * address with its port, whether it is meant for the host's loopback, whether its program is
     * known for probing ports, and the command's token. The type of the answer is connect()'s
     * errno. If the call succeeds, which it may do without waiting for that answer, a last message
     * brings the other end of the connection. */
    CONTROL_ADD_ARRIVAL,
    CONTROL_REMOVE_LISTENER, /* id */
    /* From the gateway, once. */
    CONTROL_READY,  /* the CA's certificate */
    CONTROL_FAILED, /* why, and whether the machine is to blame */
};

/* Each question gets one answer of the same type, in any order. Both end in the question's id. */
enum question_type {
    ASK_LOOKUP = 1,    /* traffic -> verdict */
    ASK_DIAL,          /* traffic -> verdict */
    ASK_REQUEST,       /* traffic, MCP session id, MCP body, watch or zero -> verdict */
    ASK_IS_OPEN,       /* traffic -> verdict, with no event and no record */
    ASK_REVIEW,        /* traffic, `rests_on_rule` of its dial and its handshake -> verdict */
    TELL_STREAM_ENDED, /* traffic, bytes sent, bytes received */
    TELL_DIALLED,      /* traffic, failed */
    TELL_EXCHANGED,    /* traffic, failed, status or zero */
    TELL_REFUSED,      /* traffic, why: one of the gateway's own refusals, for the record */
    TELL_FAILED,       /* traffic, why: for the shell command's stderr only */
    LAST_QUESTION_ON_TRAFFIC = TELL_FAILED,
    ASK_SPOOL_FILE,     /* -> zero and a descriptor, or a negative errno */
    ASK_AWS_FILE,       /* enum aws_file -> the same */
    ASK_CREDSD_SOCKET,  /* -> the same; -EAGAIN while the daemon is busy */
    ASK_INGRESS_SOCKET, /* an ingress listener's id -> the same, connected to its server */
    ASK_SECRET,         /* a route's index -> the same, with its program's output; and why not */
    SHOW_MCP_MESSAGE,   /* watch, a message of the reply -> verdict */
    END_MCP_WATCH,      /* watch */
    QUESTION_TYPE_END,
};

/* Takes the id off the end of a question or an answer. */
bool question_take_id(struct message *message, int64_t *ret) MUST_CHECK;

enum traffic_kind {
    TRAFFIC_HTTP = 0,
    TRAFFIC_WEBSOCKET,
    TRAFFIC_TCP,
};

/* The connection or request that a question is about. An absent string is empty. */
struct traffic {
    enum traffic_kind kind;
    int64_t connection;
    const char *command_token;
    const char *traceparent;
    const char *host;
    int64_t port;
    const char *ip;
    const char *wrapper; /* the IPv6 address that `ip` was taken from */
    const char *method;  /* empty unless this is a request */
    const char *path;
    int64_t body_bytes;
    bool intercepted;
    bool reuses_connection;
};

void traffic_put(struct buffer *body, const struct traffic *value);
void traffic_get(struct message_reader *reader, struct traffic *value);

enum gateway_verdict_kind {
    GATEWAY_REFUSE = 0, /* with `text` as the body */
    GATEWAY_REFUSE_AS_JSON,
    GATEWAY_REFUSE_UNNAMED, /* and no rule of the policy names the action */
    GATEWAY_PASS,
    GATEWAY_REPLACE, /* pass `text` in place of the client's MCP message */
    /* Send `text`, an MCP message of Box's own, and then ask again with the watch. Of a message in
     * the reply: it is Box's, and ends that exchange. */
    GATEWAY_ASK_FIRST,
};

/* What the headers must say of the MCP message that is sent. An absent string is empty. */
struct mcp_headers {
    const char *method, *name, *version;
};

struct gateway_verdict {
    enum gateway_verdict_kind kind;
    struct slice text;
    bool wants_outcome;
    bool rests_on_rule;      /* a stream that does is closed when no permit applies any more */
    const char *traceparent; /* to add to the request */
    int64_t mcp_watch;       /* if not zero, the reply is to be shown under this number */
    struct mcp_headers mcp_headers;
};

static inline bool gateway_verdict_permits(const struct gateway_verdict *verdict)
{
    return verdict->kind >= GATEWAY_PASS && verdict->kind <= GATEWAY_ASK_FIRST;
}

void gateway_verdict_put(struct buffer *body, const struct gateway_verdict *value);
void gateway_verdict_get(struct message_reader *reader, struct gateway_verdict *value);
