/* Typed messages between Box's processes, over Unix stream sockets. A message is a type, a body of
 * fields in an order that both ends know, and a few descriptors. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/string_list.h"

enum {
    MESSAGE_FDS_MAX = 16
};

/* On the wire, in the machine's byte order, before the body. */
struct message_header {
    uint32_t type;
    uint32_t body_len;
};

void message_put_number(struct buffer *body, int64_t number);
void message_put_bytes(struct buffer *body, struct slice bytes);
void message_put_string(struct buffer *body, const char *text);
void message_put_strings(struct buffer *body, const struct strings *list);

/* Blocks until all of it is sent. `body` may be NULL; an overflowed one gives -E2BIG. */
int message_send(int socket, uint32_t type, const struct buffer *body, const int *fds,
                 size_t fd_count) MUST_CHECK;

/* Reads fields from an untrusted body. A missing or malformed field yields zero or "" and marks the
 * reader as failed: read everything, then ask message_reader_finished(). */
struct message_reader {
    struct slice rest;
    bool failed;
};

int64_t message_get_number(struct message_reader *reader);
struct slice message_get_bytes(struct message_reader *reader);
/* Points into the body. */
const char *message_get_string(struct message_reader *reader);
void message_get_strings(struct message_reader *reader, struct strings *list);

static inline bool message_reader_finished(const struct message_reader *reader)
{
    return !reader->failed && reader->rest.len == 0;
}

struct message {
    uint32_t type;
    struct buffer body;
    struct message_reader reader;
    int fds[MESSAGE_FDS_MAX]; /* owned; take one with take_fd() */
    size_t fd_count;
};

void message_done(struct message *message);
#define AUTO_MESSAGE AUTO(message_done)

/* Blocks for one message, replacing what the zeroed or used `message` held. Gives -ECONNRESET once
 * the peer has gone, and -E2BIG for a body over `max_len`. */
int message_receive(int socket, size_t max_len, struct message *message) MUST_CHECK;
