#include "supervisor/run/input_pipe.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include "lib/base/file.h"

enum {
    LOAN_BYTES_MAX = 4096
};

int input_pipe_init(struct input_pipe *input, struct inheritance *inheritance, struct error *err)
{
    *input = (struct input_pipe){ .source = -1, .read_end = -1, .write_end = -1, .discard = -1 };
    for (size_t i = 0; i < inheritance->fd_count; i++) {
        struct statfs system;
        if (inheritance->fd_numbers[i] != STDIN_FILENO)
            continue;
        if (fstatfs(inheritance->fds[i], &system) < 0)
            return error_system(err, -errno, "cannot examine the standard input");
        if (system.f_type != PIPEFS_MAGIC)
            return 0;

        int ends[2];
        input->discard = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (input->discard < 0 || pipe2(ends, O_CLOEXEC) < 0)
            return error_system(err, -errno, "cannot make the agent's input");
        input->source = inheritance->fds[i];
        input->read_end = inheritance->fds[i] = ends[0];
        input->write_end = ends[1];
        /* With room for one buffer, the pipe is writable exactly when it is empty. */
        if (fcntl(input->write_end, F_SETPIPE_SZ, LOAN_BYTES_MAX) < 0)
            return error_system(err, -errno, "cannot size the agent's input");
        /* A program may look once, as it starts, whether there is any input. */
        input_pipe_advance(input);
    }
    return 0;
}

void input_pipe_watch(const struct input_pipe *input, struct pollfd ret[static INPUT_PIPE_EVENTS])
{
    /* A hang-up is reported whatever is asked for, and for ever. */
    bool ignores_source = input->write_end < 0 || (input->awaits_agent && input->source_has_ended);
    ret[0] = (struct pollfd){ .fd = ignores_source ? -1 : input->source,
                              .events = input->awaits_agent ? 0 : POLLIN };
    ret[1] = (struct pollfd){ input->awaits_agent ? input->write_end : -1, POLLOUT, 0 };
}

/* Unlike read, splice can be told not to wait without changing a flag that the operator's processes
 * share. */
static size_t move(int from, int to, size_t len)
{
    ssize_t moved = splice(from, NULL, to, NULL, len, SPLICE_F_NONBLOCK);
    return moved < 0 ? 0 : (size_t)moved;
}

/* Takes from the source what the agent has read. */
static void settle_loan(struct input_pipe *input, size_t unread_bytes)
{
    if (input->lent_bytes > unread_bytes)
        move(input->source, input->discard, input->lent_bytes - unread_bytes);
    input->lent_bytes = 0;
}

static void lend_next(struct input_pipe *input)
{
    settle_loan(input, 0);
    int len = or_errno(tee(input->source, input->write_end, LOAN_BYTES_MAX, SPLICE_F_NONBLOCK));
    if (len > 0)
        input->lent_bytes = (size_t)len;
    else if (len != -EAGAIN && len != -EINTR)
        fd_close(&input->write_end);
    /* EAGAIN does not say which side is not ready, so each gets its turn. */
    input->awaits_agent = len > 0 || !input->awaits_agent;
}

/* A program that does not wait, such as Node with readFileSync(0), must find a finished input whole
 * and ended. tee always starts at the front, so what is on loan is dropped from a copy. Whatever
 * does not fit still follows piece by piece. */
static void lend_rest(struct input_pipe *input)
{
    int ends[2], len, capacity = fcntl(input->source, F_GETPIPE_SZ);
    if (ioctl(input->source, FIONREAD, &len) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return;
    AUTO_CLOSE int copy = ends[0];
    AUTO_CLOSE int copy_entrance = ends[1];
    if (fcntl(copy_entrance, F_SETPIPE_SZ, capacity) < 0 ||
        fcntl(input->write_end, F_SETPIPE_SZ, capacity) < 0 ||
        tee(input->source, copy_entrance, (size_t)len, SPLICE_F_NONBLOCK) != len)
        return;
    move(copy, input->discard, input->lent_bytes);
    input->lent_bytes += move(copy, input->write_end, (size_t)len);
    if (input->lent_bytes >= (size_t)len)
        fd_close(&input->write_end);
    input->awaits_agent = true;
}

void input_pipe_advance(struct input_pipe *input)
{
    struct pollfd events[INPUT_PIPE_EVENTS];
    input_pipe_watch(input, events);
    if (poll(events, INPUT_PIPE_EVENTS, 0) <= 0)
        return;
    if ((events[0].revents & POLLHUP) && !input->source_has_ended) {
        input->source_has_ended = true;
        lend_rest(input);
    } else {
        lend_next(input);
    }
}

void input_pipe_done(struct input_pipe *input)
{
    int unread_bytes;
    if (input->lent_bytes > 0 && ioctl(input->read_end, FIONREAD, &unread_bytes) == 0)
        settle_loan(input, (size_t)unread_bytes);
    fd_close(&input->discard);
    fd_close(&input->read_end);
    fd_close(&input->write_end);
}
