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
/* A body of numbers alone, which lasts until the end of the block. */
#define MESSAGE_NUMBERS(...)                                                \
    (&(const struct buffer){ .data = (uint8_t *)(int64_t[]){ __VA_ARGS__ }, \
                             .len = sizeof((int64_t[]){ __VA_ARGS__ }) })

/* Makes a socket for messages. Returns a negative errno on failure. */
int socket_pair(int *ret_ours, int *ret_theirs) MUST_CHECK;
/* Each later send or receive then fails after so long. */
void socket_limit_waits(int socket, int seconds);

/* Blocks until all of it is sent. `body` may be NULL; an overflowed one gives -E2BIG. Linux queues
 * a short message in one piece, so threads that send only those need no lock. */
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

enum message_field_kind {
    SENT_NUMBER,
    SENT_FLAG,
    SENT_STRING,   /* NULL is sent as "" */
    SENT_OPTIONAL, /* a string that arrives as NULL if it was that */
    SENT_BYTES,
};

struct message_field {
    enum message_field_kind kind;
    void *address;
    size_t size;
};

/* Each list ends in a zeroed field. */
void message_put_fields(struct buffer *body, const struct message_field *fields);
void message_get_fields(struct message_reader *reader, const struct message_field *fields);

/* Defines name_put() and name_get() for `struct name` from one list of its members, so that the two
 * ends cannot disagree. What name_get() gives points into the body. */
/* clang-format off */
#define MESSAGE_CODEC(name, ...)                                                    \
    void name##_put(struct buffer *body, const struct name *value)                  \
    {                                                                               \
        message_put_fields(body, (struct message_field[]){ __VA_ARGS__, { 0 } });   \
    }                                                                               \
    void name##_get(struct message_reader *reader, struct name *value)              \
    {                                                                               \
        message_get_fields(reader, (struct message_field[]){ __VA_ARGS__, { 0 } }); \
    }
#define FIELD(member)                                                                      \
    { _Generic(value->member, bool: SENT_FLAG, char *: SENT_STRING,                        \
               const char *: SENT_STRING, struct slice: SENT_BYTES, default: SENT_NUMBER), \
      (void *)&value->member, sizeof(__typeof__(value->member)) }
#define OPTIONAL_FIELD(member) { SENT_OPTIONAL, (void *)&value->member, 0 }
/* clang-format on */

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
