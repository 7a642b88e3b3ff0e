/* One connection between a client and the server: a run of a stdio server, or one HTTP request to a
 * remote one. Messages go in, and what each side is to get comes out. Both transports take the same
 * path, and track their requests in the same way. */
#pragma once

#include "mcp/awaited.h"
#include "mcp/discovery.h"
#include "mcp/inquiry.h"
#include "mcp/lines.h"

enum {
    DIALOGUE_HANDSHAKE_WAIT_MS = 120000, /* a server may have packages to fetch first */
    DIALOGUE_HELD_BYTES_MAX = 2 * FRAME_BYTES_MAX,
};

enum dialogue_phase {
    PHASE_NEW,
    PHASE_INITIALIZING,
    PHASE_ANSWERED,
    PHASE_READY,
};

struct request_tracker {
    struct awaited_list client_requests, server_requests;
};

/* All that the process knows. Set up `discovery`, and zero the rest. */
struct switchboard {
    struct discovery discovery;
    /* A remote server's reply may come on a stream that is resumed or opened apart, so its
     * requests outlast their connections. */
    struct request_tracker remote;
    struct awaited_list paused_calls; /* whose server wants input first */
    struct dialogue **dialogues;
    size_t dialogue_count;
    int64_t tickets_issued;

    /* What the current order has brought about. */
    int64_t now_ms;
    struct buffer to_client, to_server, to_log;
    enum gateway_verdict_kind kind;
    char *method, *name; /* of the message that a remote server is to get */
    struct error refusal;
};

struct dialogue {
    struct switchboard *board;
    bool is_remote;
    int64_t number;
    char *session; /* Mcp-Session-Id, or the number of a stdio connection */
    struct request_tracker *tracker, own_tracker;
    enum dialogue_phase phase;
    struct line_cutter from_client, from_server;
    struct hearing **held; /* client's messages that wait for a verdict or for the catalog */
    size_t held_count;
    struct inquiry inquiry;
    bool has_no_client;
    struct error inquiry_failure;
};

/* Carries out an order. *ret lasts until the next. */
void switchboard_obey(struct switchboard *board, const struct mcp_order *order,
                      struct mcp_outcome *ret);
void switchboard_done(struct switchboard *board);

/* The rest is for the files of this folder. A function that fails has set the board's `refusal`. */

/* from_client.c */
int dialogue_hear_line(struct dialogue *dialogue) MUST_CHECK;
int dialogue_hear_body(struct dialogue *dialogue, const char *path, struct slice body) MUST_CHECK;
int dialogue_take_verdict(struct dialogue *dialogue, int64_t ticket, enum mcp_verdict verdict,
                          const char *denial) MUST_CHECK;
/* Sends what Box's own inquiry has to send, and then the calls that waited for it. */
int dialogue_pursue_inquiry(struct dialogue *dialogue) MUST_CHECK;
/* Answers each request that still waits with an error. */
void dialogue_give_up(struct dialogue *dialogue, int code, const char *why);

/* from_server.c */
int dialogue_hear_server_line(struct dialogue *dialogue) MUST_CHECK;
void dialogue_hear_remote(struct dialogue *dialogue, struct slice text);

/* dialogue.c */
/* Ends the message that was appended from `start` on, as its transport needs. */
void dialogue_end_message(const struct dialogue *dialogue, struct buffer *out, size_t start);
void dialogue_say_error(const struct dialogue *dialogue, struct buffer *out, struct slice id,
                        int code, const char *message);
/* The `id_key` of the request that this message cancels, on the heap, or NULL. */
char *dialogue_note_cancellation(const struct dialogue *dialogue, struct awaited_list *requests,
                                 const struct frame *frame) MUST_CHECK;
