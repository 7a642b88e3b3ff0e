/* Box as a client, which asks a server for its tools: for `policy generate-schema`, and for a
 * client that calls a tool without having listed them. No I/O. */
#pragma once

#include "mcp/frame.h"

enum inquiry_step {
    INQUIRY_OVER = 0,
    INQUIRY_HANDSHAKE,
    INQUIRY_CONFIRMATION,
    INQUIRY_LIST,
};

/* Zeroed, none is under way. */
struct inquiry {
    enum inquiry_step step;
    bool awaits_reply;
    int requests_sent;
    char *version;           /* for the header, if Box chose it */
    char *meta, *cursor;     /* each may be NULL */
    char *handshake_refusal; /* the same */
};

void inquiry_done(struct inquiry *inquiry);

/* Lists on the connection of this call, in its protocol revision. */
void inquiry_begin_for_call(struct inquiry *inquiry, const struct client_frame *call);
/* The next message, on the heap, or NULL if none is due. Its id holds the connection's number,
 * because several connections may list at once in one session. */
char *inquiry_compose(struct inquiry *inquiry, bool is_remote, int64_t connection) MUST_CHECK;
int inquiry_take_handshake(struct inquiry *inquiry, const struct frame *reply, struct error *err);
/* A NULL `next_cursor` ends it. */
void inquiry_take_page(struct inquiry *inquiry, const char *next_cursor);
