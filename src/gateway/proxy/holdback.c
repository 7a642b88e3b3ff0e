#include "gateway/proxy/holdback.h"

#include <openssl/bio.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/wire/message.h"

struct holdback {
    int socket;
    int news;        /* an edge-triggered epoll on it */
    int client_room; /* polls as readable while the client's end polls as writable */
    bool has_byte;   /* which the socket's peek offset skips */
};

struct holdback *holdback_new(int socket)
{
    AUTO_MESSAGE struct message opening = { 0 };
    AUTO_CLOSE int news = epoll_create1(EPOLL_CLOEXEC);
    if (message_receive(socket, 0, &opening) < 0 || opening.fd_count != 1 ||
        setsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &(int){ 1 }, sizeof(int)) < 0 ||
        epoll_ctl(news, EPOLL_CTL_ADD, socket, &(struct epoll_event){ EPOLLIN | EPOLLET, {} }) < 0)
        return NULL;
    struct holdback *holdback = NEW(struct holdback);
    *holdback = (struct holdback){ socket, take_fd(&news), take_fd(&opening.fds[0]), true };
    return holdback;
}

static void let_go(struct holdback *holdback)
{
    if (holdback->has_byte && recv(holdback->socket, &(char){ 0 }, 1, 0) == 1)
        holdback->has_byte = false;
}

void holdback_free(struct holdback *holdback, bool resets)
{
    if (!holdback)
        return;
    if (!resets)
        let_go(holdback);
    fd_close(&holdback->news);
    fd_close(&holdback->client_room);
    free(holdback);
}

/* The news is cleared only here, and stays so only if all has been read. */
static int peek(const struct holdback *holdback, void *room, size_t len)
{
    int got = or_errno(recv(holdback->socket, room, len, MSG_PEEK));
    while (got == -EAGAIN && epoll_wait(holdback->news, &(struct epoll_event){ 0 }, 1, 0) > 0) {
        got = or_errno(recv(holdback->socket, room, len, MSG_PEEK));
        if (got != -EAGAIN)
            epoll_ctl(holdback->news, EPOLL_CTL_MOD, holdback->socket,
                      &(struct epoll_event){ EPOLLIN | EPOLLET, {} });
    }
    return got;
}

int holdback_receive(struct holdback *holdback, void *room, size_t len)
{
    int got = peek(holdback, room, len);
    if (got <= 0)
        return got;
    struct iovec parts[] = { { &(char){ 0 }, holdback->has_byte }, { room, (size_t)got - 1 } };
    ssize_t taken = readv(holdback->socket, parts, ARRAY_LEN(parts));
    holdback->has_byte = true;
    /* The kernel counts the byte's whole packet against the client, and a large one could keep it
     * from sending any more. */
    if (poll(&(struct pollfd){ holdback->client_room, POLLIN, 0 }, 1, 0) == 0)
        let_go(holdback);
    return taken == (ssize_t)(parts[0].iov_len + parts[1].iov_len) ? got : -EPROTO;
}

int holdback_news(const struct holdback *holdback)
{
    return holdback->news;
}

static int read_for_bio(BIO *bio, char *room, int len)
{
    int got = holdback_receive(BIO_get_data(bio), room, (size_t)len);
    BIO_clear_retry_flags(bio);
    if (got == -EAGAIN)
        BIO_set_retry_read(bio);
    return got < 0 ? -1 : got;
}

/* OpenSSL asks about features, such as TLS in the kernel, and this has none. */
static long control_bio(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)command, (void)number, (void)pointer;
    return 0;
}

static BIO_METHOD *method;

static void make_method(void)
{
    if (!(method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "holdback")))
        return;
    BIO_meth_set_read(method, read_for_bio);
    BIO_meth_set_ctrl(method, control_bio);
}

BIO *holdback_new_bio(struct holdback *holdback)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_method);
    BIO *bio = method ? BIO_new(method) : NULL;
    if (bio)
        BIO_set_data(bio, holdback);
    return bio;
}
