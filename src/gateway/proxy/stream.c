#include "gateway/proxy/stream.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "gateway/proxy/holdback.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/wire/loopback.h"

enum {
    STORAGE_SIZE = HTTP_HEAD_MAX,
    LINGER_QUIET_MS = 2000,
    LINGER_TOTAL_MS = 30000,
    KEEPALIVE_AFTER_S = 60,
    OPENING_TIMEOUT_MS = 30000,
    POLLED_MAX = 3,
};

/* Whatever we write is ready to go, and an event should not wait for an acknowledgement. */
static void send_at_once(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

struct stream stream_of(int fd)
{
    send_at_once(fd);
    uint8_t *storage = memory_resize(NULL, STORAGE_SIZE, 1);
    return (struct stream){ .fd = fd,
                            .input = slice_of(storage, 0),
                            .storage = storage,
                            .read_waits_for = POLLIN,
                            .write_waits_for = POLLOUT };
}

int stream_poll(const struct stream *stream, struct pollfd *waits, size_t count, int timeout_ms)
{
    if (!stream->holdback || !(waits[0].events & POLLIN))
        return poll(waits, count, timeout_ms);
    struct pollfd all[1 + POLLED_MAX] = { { holdback_news(stream->holdback), POLLIN, 0 } };
    waits[0].events &= ~POLLIN;
    memcpy(&all[1], waits, count * sizeof(*waits));
    int ready = poll(all, 1 + count, timeout_ms);
    memcpy(waits, &all[1], count * sizeof(*waits));
    return ready;
}

static int wait_for(const struct stream *stream, short events, int64_t deadline_ms)
{
    for (;;) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (left_ms <= 0)
            return -ETIMEDOUT;
        struct pollfd watched = { .fd = stream->fd, .events = events };
        int ready =
            or_errno(stream_poll(stream, &watched, 1, left_ms < INT_MAX ? (int)left_ms : INT_MAX));
        if (ready != 0 && ready != -EINTR)
            return ready < 0 ? ready : 0;
    }
}

static int receive(const struct stream *stream, uint8_t *room, size_t len)
{
    return stream->holdback ? holdback_receive(stream->holdback, room, len)
                            : or_errno(recv(stream->fd, room, len, 0));
}

int stream_meet_client(struct stream *stream)
{
    if (!loopback_is_disguise(stream->fd))
        return 0;
    if (wait_for(stream, POLLIN, clock_monotonic_ms() + OPENING_TIMEOUT_MS) == 0)
        stream->holdback = holdback_new(stream->fd);
    return stream->holdback ? 0 : -EPROTO;
}

void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    holdback_free(stream->holdback, stream->is_broken_off);
    free(stream->storage);
    fd_close(&stream->fd);
    *stream = (struct stream){ .fd = -1 };
}

int stream_replace_socket(struct stream *stream, int fd)
{
    send_at_once(fd);
    return or_errno(dup3(fd, stream->fd, O_CLOEXEC));
}

void stream_keep_alive(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_AFTER_S }, sizeof(int));
}

void stream_break_off(struct stream *stream)
{
    stream->closes_at_once = stream->is_broken_off = true;
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
               sizeof(struct linger));
}

void stream_end_output(struct stream *stream)
{
    if (stream->tls && SSL_is_init_finished(stream->tls))
        SSL_shutdown(stream->tls);
    shutdown(stream->fd, SHUT_WR);
}

void stream_finish(struct stream *stream)
{
    if (stream->closes_at_once)
        return;
    stream_end_output(stream);
    int64_t deadline_ms = clock_monotonic_ms() + LINGER_TOTAL_MS;
    int got = -EAGAIN;
    while ((got > 0 || got == -EAGAIN) && clock_monotonic_ms() < deadline_ms)
        got = wait_for(stream, POLLIN, clock_monotonic_ms() + LINGER_QUIET_MS)
                  ?: receive(stream, stream->storage, STORAGE_SIZE);
}

/* Translates the result of an OpenSSL call that did not succeed. */
static int tls_failure(struct stream *stream, short *waits_for)
{
    int reason = SSL_get_error(stream->tls, 0);
    if (reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE) {
        *waits_for = reason == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        return -EAGAIN;
    }
    if (reason == SSL_ERROR_ZERO_RETURN)
        return 0;
    bool is_cut = reason == SSL_ERROR_SYSCALL ||
                  ERR_GET_REASON(ERR_peek_error()) == SSL_R_UNEXPECTED_EOF_WHILE_READING;
    return is_cut ? -ECONNRESET : -EPROTO;
}

static int read_tls(struct stream *stream, uint8_t *room, size_t len)
{
    size_t total = 0, got = 0;
    ERR_clear_error();
    while (SSL_read_ex(stream->tls, room + total, len - total, &got)) {
        total += got;
        if (total == len || !SSL_has_pending(stream->tls))
            break;
    }
    return total > 0 ? (int)total : tls_failure(stream, &stream->read_waits_for);
}

int stream_try_read(struct stream *stream)
{
    size_t kept = stream->input.len;
    if (kept == STORAGE_SIZE)
        return -E2BIG;
    if (stream->input.ptr != stream->storage)
        memmove(stream->storage, stream->input.ptr, kept);
    uint8_t *room = stream->storage + kept;
    int got = stream->tls ? read_tls(stream, room, STORAGE_SIZE - kept)
                          : receive(stream, room, STORAGE_SIZE - kept);
    stream->input = slice_of(stream->storage, kept + (got > 0 ? (size_t)got : 0));
    return got;
}

static int write_tls(struct stream *stream, struct slice data)
{
    size_t sent = 0;
    ERR_clear_error();
    if (SSL_write_ex(stream->tls, data.ptr, data.len, &sent))
        return (int)sent;
    int r = tls_failure(stream, &stream->write_waits_for);
    return r < 0 ? r : -EPIPE;
}

int stream_try_write(struct stream *stream, struct slice *data)
{
    while (data->len > 0) {
        int sent = stream->tls ? write_tls(stream, *data)
                               : or_errno(send(stream->fd, data->ptr, data->len, MSG_NOSIGNAL));
        if (sent < 0)
            return sent;
        slice_take_up_to(data, (size_t)sent);
    }
    return 0;
}

int stream_read(struct stream *stream, int64_t deadline_ms)
{
    int r;
    while ((r = stream_try_read(stream)) == -EAGAIN)
        if ((r = wait_for(stream, stream->read_waits_for, deadline_ms)) < 0)
            break;
    return r;
}

int stream_write(struct stream *stream, struct slice data, int64_t deadline_ms)
{
    int r;
    while ((r = stream_try_write(stream, &data)) == -EAGAIN)
        if ((r = wait_for(stream, stream->write_waits_for, deadline_ms)) < 0)
            break;
    return r;
}

bool stream_has_input(struct stream *stream, int64_t deadline_ms)
{
    return stream->input.len > 0 || stream_read(stream, deadline_ms) > 0;
}

int stream_read_head(struct stream *stream, int64_t deadline_ms, struct slice *ret)
{
    size_t scanned = 0;
    int len;
    while ((len = http_head_measure(stream->input, &scanned)) == 0) {
        int got = stream_read(stream, deadline_ms);
        if (got <= 0)
            return got < 0 ? got : -ECONNRESET;
    }
    return len > 0 && slice_take(&stream->input, (size_t)len, ret) ? 0 : len < 0 ? len : -EBADMSG;
}

static int describe_handshake_failure(const struct stream *stream, int code, struct error *err)
{
    long verified = SSL_get_verify_result(stream->tls);
    if (verified != X509_V_OK)
        return error_set(err, -EPROTO, "certificate not trusted: %s",
                         X509_verify_cert_error_string(verified));
    const char *reason = code == -EPROTO ? ERR_reason_error_string(ERR_peek_error()) : NULL;
    return error_set(err, code, "%s", reason ? reason : strerror(-code));
}

static bool read_from_socket(struct stream *stream)
{
    if (!stream->holdback)
        return SSL_set_rfd(stream->tls, stream->fd);
    BIO *bio = holdback_new_bio(stream->holdback);
    SSL_set0_rbio(stream->tls, bio);
    return bio;
}

/* OpenSSL reads from memory until that runs dry, and then from the socket. */
static bool attach_socket(struct stream *stream)
{
    if (!SSL_set_fd(stream->tls, stream->fd))
        return false;
    if (stream->input.len == 0)
        return read_from_socket(stream);
    BIO *early = BIO_new_mem_buf(stream->input.ptr, (int)stream->input.len);
    if (!early)
        return false;
    BIO_set_mem_eof_return(early, -1);
    SSL_set0_rbio(stream->tls, early);
    return true;
}

int stream_start_tls(struct stream *stream, struct ssl_st *tls, int64_t deadline_ms,
                     struct error *err)
{
    stream->tls = tls;
    if (!tls || !attach_socket(stream))
        return error_set(err, -ENOMEM, "cannot set up TLS");
    SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_options(tls, SSL_OP_NO_RENEGOTIATION);
    SSL_set_read_ahead(tls, 1);
    ERR_clear_error();
    while (SSL_do_handshake(tls) != 1) {
        short events = 0;
        int r = tls_failure(stream, &events);
        if (r == -EAGAIN && events == POLLIN && stream->input.len > 0) {
            stream->input.len = 0;
            r = read_from_socket(stream) ? 0 : -ENOMEM;
        } else if (r == -EAGAIN) {
            r = wait_for(stream, events, deadline_ms);
        } else if (r == 0) {
            r = -ECONNRESET;
        }
        if (r < 0)
            return describe_handshake_failure(stream, r, err);
    }
    return 0;
}
