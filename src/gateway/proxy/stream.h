/* A connected socket, with or without TLS, and what has been read from it. One thread uses each.
 * A deadline is a time on clock_monotonic_ms(); past it, a call gives -ETIMEDOUT. */
#pragma once

#include "lib/base/error.h"
#include "lib/http/head.h"

struct holdback;
struct pollfd;
struct ssl_st;

struct stream {
    int fd; /* non-blocking */
    struct ssl_st *tls;
    struct holdback *holdback; /* for a client in disguise */
    struct slice input;        /* read but not yet consumed; the user takes from its front */
    uint8_t *storage;
    short read_waits_for; /* the poll event that the last -EAGAIN waits for */
    short write_waits_for;
    bool closes_at_once; /* stream_finish() then does nothing */
    bool is_broken_off;
};

/* Takes ownership of a non-blocking socket. */
struct stream stream_of(int fd);
/* Call it before anything is read from a connection that the workload has made. */
int stream_meet_client(struct stream *stream) MUST_CHECK;
/* Closes at once. A closed stream has an `fd` of -1. */
void stream_close(struct stream *stream);
#define AUTO_STREAM AUTO(stream_close)
/* Tells the peer that all was said, and waits until it has stopped sending: closing on unread input
 * would reset the connection and could destroy our last answer. */
void stream_finish(struct stream *stream);
/* The first half of that: the peer may go on sending. */
void stream_end_output(struct stream *stream);
/* Has the close reset the connection, so that the peer cannot take it for a proper end. */
void stream_break_off(struct stream *stream);
/* Puts a copy of the non-blocking `fd` in place of the socket, under the same number. */
int stream_replace_socket(struct stream *stream, int fd) MUST_CHECK;
/* Has the kernel notice a peer that has vanished while neither side was sending. */
void stream_keep_alive(int fd);

/* These two never wait, and give -EAGAIN instead. Reading adds to `input`, and returns how much, or
 * zero at the end. Writing drops what was sent from `data`, and returns zero once it is all gone;
 * after -EAGAIN it must be called with the same bytes. */
int stream_try_read(struct stream *stream) MUST_CHECK;
int stream_try_write(struct stream *stream, struct slice *data) MUST_CHECK;

/* poll(2) on at most three descriptors, of which the first is the stream's. */
int stream_poll(const struct stream *stream, struct pollfd *waits, size_t count, int timeout_ms);
int stream_read(struct stream *stream, int64_t deadline_ms) MUST_CHECK;
int stream_write(struct stream *stream, struct slice data, int64_t deadline_ms) MUST_CHECK;

/* Reads once, unless there is input already. */
bool stream_has_input(struct stream *stream, int64_t deadline_ms);

/* Consumes one head, which stays valid until the next read. Fails as http_head_measure() does, or
 * with -ECONNRESET if the stream ends first. */
int stream_read_head(struct stream *stream, int64_t deadline_ms, struct slice *ret) MUST_CHECK;

/* Takes ownership of `tls`, which is set to connect or to accept, and completes its handshake. Any
 * unconsumed input is the start of the peer's side. */
int stream_start_tls(struct stream *stream, struct ssl_st *tls, int64_t deadline_ms,
                     struct error *err) MUST_CHECK;
