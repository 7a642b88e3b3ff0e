/* What the verbs and a running box say to each other on the operator's socket, as
 * lib/wire/message.h messages. A connection starts with one order, which carries the version and
 * the key. */
#pragma once

#include "lib/wire/message.h"
#include "policy/request.h"

/* In box_dir. The key is a descriptor of that file, open for writing. */
#define OPERATOR_SOCKET_PATH "private/operator.sock"
#define OPERATOR_KEY_PATH "private/.lock"

enum {
    OPERATOR_VERSION = 1, /* an upgrade can leave a box running that an older build started */
    OPERATOR_MESSAGE_MAX = 4 * MIB,
    OPERATOR_TEXT_MAX = 32 * KIB, /* of each text in a request; a longer one is cut, and says so */
    OPERATOR_ARGUMENTS_MAX = 256 * KIB, /* longer ones are left out */
    APPROVAL_WAIT_S = 120,
};

enum operator_message {
    /* The replies to an order. These two stay the same in every version. */
    OPERATOR_DONE = 1, /* strings */
    OPERATOR_REFUSED,  /* a negative errno, why */

    /* Orders. */
    OPERATOR_WATCH,    /* whether it answers questions */
    OPERATOR_RELOAD,   /* enum reload_manner, whether to repeat the policy's warnings -> notices */
    OPERATOR_PUBLISH,  /* the host's port, the box's, whether that is the agent's own */
    OPERATOR_SHELL,    /* -> the workspace, then the agent's variables */
    OPERATOR_DESCRIBE, /* -> box.toml, the workspace */
    OPERATOR_FLUSH,    /* the records so far */

    /* To a watcher. */
    OPERATOR_DECISION, /* request, whether it went ahead, approval, the denying rule or "" */
    OPERATOR_QUESTION, /* id, request, a tool's arguments, command, the asking rule's id and
                          description, whether a permit can answer */
    OPERATOR_SETTLED,  /* id, approval */
    OPERATOR_DROPPED,  /* the number of decisions that it was too slow for */

    /* From a watcher. */
    OPERATOR_ANSWER, /* id, approval, whether it is for the wider choice */
    OPERATOR_ONLY_LOOK,
};

/* What a reload does about commands whose sandbox cannot serve the new policy. It is refused with
 * -EBUSY if they stay. */
enum reload_manner {
    RELOAD_IF_IDLE,
    RELOAD_AFTER_A_MOMENT,
    RELOAD_ENDING_COMMANDS,
    /* A policy that only needs more of the home in the view goes in force all the same, and the
     * reply is -EINPROGRESS. Its files can be opened at once, but not its directories. */
    RELOAD_AHEAD_OF_VIEW,
};

/* What came of asking the operator. */
enum approval {
    APPROVAL_UNASKED = 0,
    APPROVAL_DENIED,
    APPROVAL_TIMED_OUT,
    APPROVAL_UNWATCHED,
    APPROVAL_WITHDRAWN,
    APPROVAL_ONCE,
    APPROVAL_FOR_RUN,
    APPROVAL_ALWAYS,
};

static inline bool approval_permits(enum approval approval)
{
    return approval >= APPROVAL_ONCE;
}

/* As in the records; NULL for APPROVAL_UNASKED and for what is no approval. */
const char *approval_name(int64_t approval);

void operator_put_text(struct buffer *body, const char *text);
/* Without a tool call's arguments. */
void operator_put_request(struct buffer *body, const struct request *request);
/* The strings point into the message. Fails the reader on what is no request. */
void operator_get_request(struct message_reader *reader, struct request *ret);
