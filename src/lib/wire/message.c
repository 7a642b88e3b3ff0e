#include "lib/wire/message.h"

#include <assert.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "lib/base/file.h"

union descriptor_space {
    struct cmsghdr align;
    char bytes[CMSG_SPACE(MESSAGE_FDS_MAX * sizeof(int))];
};

void message_put_number(struct buffer *body, int64_t number)
{
    buffer_append(body, &number, sizeof(number));
}

void message_put_bytes(struct buffer *body, struct slice bytes)
{
    message_put_number(body, (int64_t)bytes.len);
    buffer_append(body, bytes.ptr, bytes.len);
}

void message_put_string(struct buffer *body, const char *text)
{
    buffer_append(body, text, strlen(text) + 1);
}

void message_put_strings(struct buffer *body, const struct strings *list)
{
    message_put_number(body, (int64_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        message_put_string(body, list->items[i]);
}

static struct slice get_exactly(struct message_reader *reader, size_t len)
{
    struct slice field = slice_of("", 0);
    if (reader->failed || !slice_take(&reader->rest, len, &field))
        reader->failed = true;
    return field;
}

int64_t message_get_number(struct message_reader *reader)
{
    int64_t number = 0;
    struct slice field = get_exactly(reader, sizeof(number));
    memcpy(&number, field.ptr, field.len);
    return number;
}

struct slice message_get_bytes(struct message_reader *reader)
{
    return get_exactly(reader, (size_t)message_get_number(reader));
}

const char *message_get_string(struct message_reader *reader)
{
    struct slice field;
    if (!reader->failed && slice_take_until(&reader->rest, '\0', &field))
        return (const char *)field.ptr;
    reader->failed = true;
    return "";
}

void message_get_strings(struct message_reader *reader, struct strings *list)
{
    uint64_t count = (uint64_t)message_get_number(reader);
    for (uint64_t i = 0; i < count && !reader->failed; i++)
        strings_add(list, message_get_string(reader));
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a short number is the start of a long one");

void message_put_fields(struct buffer *body, const struct message_field *fields)
{
    for (const struct message_field *field = fields; field->address; field++) {
        const char **text = field->address;
        int64_t number = 0;
        if (field->kind == SENT_OPTIONAL)
            message_put_number(body, *text != NULL);
        if (field->kind == SENT_OPTIONAL || field->kind == SENT_STRING)
            message_put_string(body, *text ?: "");
        else if (field->kind == SENT_BYTES)
            message_put_bytes(body, *(struct slice *)field->address);
        else
            buffer_append(body, memcpy(&number, field->address, field->size), sizeof(number));
    }
}

void message_get_fields(struct message_reader *reader, const struct message_field *fields)
{
    for (const struct message_field *field = fields; field->address; field++) {
        if (field->kind == SENT_OPTIONAL || field->kind == SENT_STRING) {
            bool is_there = field->kind == SENT_STRING || message_get_number(reader);
            const char *text = message_get_string(reader);
            *(const char **)field->address = is_there ? text : NULL;
        } else if (field->kind == SENT_BYTES) {
            *(struct slice *)field->address = message_get_bytes(reader);
        } else if (field->kind == SENT_FLAG) {
            *(bool *)field->address = message_get_number(reader);
        } else {
            memcpy(field->address, &(int64_t){ message_get_number(reader) }, field->size);
        }
    }
}

int socket_pair(int *ret_ours, int *ret_theirs)
{
    int ends[2] = { -1, -1 };
    int r = or_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    *ret_ours = ends[0];
    *ret_theirs = ends[1];
    return r;
}

void socket_limit_waits(int socket, int seconds)
{
    struct timeval wait = { .tv_sec = seconds };
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait));
}

static void skip_sent(struct msghdr *outgoing, size_t len)
{
    while (outgoing->msg_iovlen > 0 && len >= outgoing->msg_iov->iov_len) {
        len -= outgoing->msg_iov->iov_len;
        outgoing->msg_iov++;
        outgoing->msg_iovlen--;
    }
    if (outgoing->msg_iovlen > 0) {
        outgoing->msg_iov->iov_base = (char *)outgoing->msg_iov->iov_base + len;
        outgoing->msg_iov->iov_len -= len;
    }
    outgoing->msg_control = NULL;
    outgoing->msg_controllen = 0;
}

static int send_part(int socket, const struct msghdr *outgoing)
{
    return or_errno(TEMP_FAILURE_RETRY(sendmsg(socket, outgoing, MSG_NOSIGNAL)));
}

/* All of a user's descriptors in flight count against the sender's RLIMIT_NOFILE (unix(7)), and a
 * burst of commands passes the usual 1,024. The workload must still inherit the soft limit. */
static int send_under_hard_limit(int socket, const struct msghdr *outgoing)
{
    struct rlimit usual;
    if (getrlimit(RLIMIT_NOFILE, &usual) < 0)
        return -ETOOMANYREFS;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ usual.rlim_max, usual.rlim_max });
    int sent = send_part(socket, outgoing);
    setrlimit(RLIMIT_NOFILE, &usual);
    return sent;
}

int message_send(int socket, uint32_t type, const struct buffer *body, const int *fds,
                 size_t fd_count)
{
    assert(fd_count <= MESSAGE_FDS_MAX);
    if (body && (body->overflowed || body->len > UINT32_MAX))
        return -E2BIG;
    struct message_header header = { type, body ? (uint32_t)body->len : 0 };
    struct iovec parts[] = { { &header, sizeof(header) },
                             { body ? body->data : NULL, header.body_len } };
    struct msghdr outgoing = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };

    union descriptor_space space = { 0 };
    if (fd_count > 0) {
        outgoing.msg_control = space.bytes;
        outgoing.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
        space.align.cmsg_level = SOL_SOCKET;
        space.align.cmsg_type = SCM_RIGHTS;
        space.align.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        memcpy(space.bytes + CMSG_LEN(0), fds, fd_count * sizeof(int));
    }
    while (outgoing.msg_iovlen > 0) {
        int sent = send_part(socket, &outgoing);
        if (sent == -ETOOMANYREFS)
            sent = send_under_hard_limit(socket, &outgoing);
        if (sent < 0)
            return sent;
        skip_sent(&outgoing, (size_t)sent);
    }
    return 0;
}

void message_done(struct message *message)
{
    for (size_t i = 0; i < message->fd_count; i++)
        fd_close(&message->fds[i]);
    buffer_done(&message->body);
    *message = (struct message){ 0 };
}

static int receive_exactly(int socket, uint8_t *bytes, size_t len)
{
    while (len > 0) {
        int got = or_errno(TEMP_FAILURE_RETRY(recv(socket, bytes, len, MSG_WAITALL)));
        if (got <= 0)
            return got < 0 ? got : -ECONNRESET;
        bytes += got;
        len -= (size_t)got;
    }
    return 0;
}

/* Descriptors travel with a message's first byte. */
static int receive_header(int socket, struct message_header *header, struct message *message)
{
    union descriptor_space space = { 0 };
    struct iovec part = { header, sizeof(*header) };
    struct msghdr incoming = { .msg_iov = &part,
                               .msg_iovlen = 1,
                               .msg_control = space.bytes,
                               .msg_controllen = sizeof(space.bytes) };
    int got = or_errno(TEMP_FAILURE_RETRY(recvmsg(socket, &incoming, MSG_CMSG_CLOEXEC)));
    if (got <= 0)
        return got < 0 ? got : -ECONNRESET;

    struct cmsghdr *control = CMSG_FIRSTHDR(&incoming);
    if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS) {
        message->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(message->fds, space.bytes + CMSG_LEN(0), message->fd_count * sizeof(int));
    }
    if (incoming.msg_flags & MSG_CTRUNC)
        return -EMFILE;
    return receive_exactly(socket, (uint8_t *)header + got, sizeof(*header) - (size_t)got);
}

int message_receive(int socket, size_t max_len, struct message *message)
{
    message_done(message);
    struct message_header header = { 0 };
    int r = receive_header(socket, &header, message);
    if (r < 0)
        return r;

    message->body = buffer_with_limit(max_len);
    uint8_t *room = buffer_reserve(&message->body, header.body_len);
    if (!room)
        return -E2BIG;
    r = receive_exactly(socket, room, header.body_len);
    if (r < 0)
        return r;
    buffer_commit(&message->body, header.body_len);
    message->type = header.type;
    message->reader = (struct message_reader){ .rest = buffer_slice(&message->body) };
    return 0;
}
