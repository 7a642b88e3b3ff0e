#include "shim/meter.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/sys/thread.h"
#include "shim/relay.h"

enum {
    DRAIN_CHECK_MS = 10
};

static struct limit {
    const char *key, *unit;
    int64_t value;
} timeout = { "timeout", "seconds", 0 }, input = { "max_input", "bytes", 0 },
  output = { "max_output", "bytes", 0 }, standard_input = { "max_stdin", "bytes", 0 };

static struct metered_stream {
    int from, to;
    pthread_t thread;
    bool is_copied;
} streams[STDERR_FILENO + 1];

static const struct limit *_Atomic passed;
static int broker, command_ended = -1;

static void *stop_command(const struct limit *limit)
{
    if (atomic_compare_exchange_strong(&passed, &(const struct limit *){ NULL }, limit))
        relay_send_signal(broker, SIGKILL);
    return NULL;
}

static void *keep_time(void *unused)
{
    for (struct timespec left = { .tv_sec = timeout.value }; nanosleep(&left, &left) < 0;)
        ;
    stop_command(&timeout);
    return unused;
}

static int bytes_in(int pipe)
{
    int count = 0;
    ioctl(pipe, FIONREAD, &count);
    return count;
}

static void *copy_input(void *argument)
{
    struct metered_stream *stream = argument;
    int64_t left = standard_input.value;
    while (left > 0 && relay_copy(stream->from, stream->to, &left))
        ;
    if (left > 0 || read(stream->from, &(char){ 0 }, 1) <= 0) {
        fd_close(&stream->to);
        return NULL;
    }
    /* Only a command that reads that far has passed the limit. */
    while (bytes_in(stream->to) > 0)
        poll(NULL, 0, DRAIN_CHECK_MS);
    return stop_command(&standard_input);
}

/* A process in the background may keep the pipe open, so the command's end is the end too. */
static void *copy_output(void *argument)
{
    struct metered_stream *stream = argument;
    struct pollfd events[] = { { stream->from, POLLIN, 0 }, { command_ended, POLLIN, 0 } };
    for (int64_t left = output.value;;) {
        if (poll(events, ARRAY_LEN(events), -1) < 0)
            continue;
        if (bytes_in(stream->from) > 0 && left == 0)
            return stop_command(&output);
        if (bytes_in(stream->from) == 0 || !relay_copy(stream->from, stream->to, &left))
            break;
    }
    fd_close(&stream->from);
    return NULL;
}

static bool is_same_stream(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int interpose(int *fd)
{
    bool is_input = *fd == STDIN_FILENO;
    struct metered_stream *stream = &streams[*fd];
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *stream = (struct metered_stream){ is_input ? *fd : ends[0], is_input ? ends[1] : *fd,
                                       .is_copied = !is_input };
    *fd = ends[!is_input];
    return thread_start(&stream->thread, is_input ? copy_input : copy_output, stream);
}

int meter_start(const struct shell_limits *limits, char **argv, int socket,
                struct inheritance *inheritance)
{
    broker = socket;
    timeout.value = limits->timeout_s;
    input.value = limits->input_bytes;
    output.value = limits->output_bytes;
    standard_input.value = limits->stdin_bytes;
    for (char **word = argv + 1; *word && input.value > 0; word++)
        if (strlen(*word) > (size_t)input.value)
            passed = &input;
    meter_finish();

    signal(SIGPIPE, SIG_IGN);
    int r = command_ended = or_errno(eventfd(0, EFD_CLOEXEC));
    for (size_t i = 0; r >= 0 && i < inheritance->fd_count; i++) {
        if (inheritance->fd_numbers[i] > STDERR_FILENO)
            continue;
        int *fd = &inheritance->fds[i],
            piped_output = inheritance_find_fd(inheritance, STDOUT_FILENO);
        /* One pipe for both keeps the order of what is written to them. */
        if (*fd == STDERR_FILENO && streams[STDOUT_FILENO].is_copied &&
            is_same_stream(*fd, STDOUT_FILENO))
            *fd = piped_output;
        else if (!isatty(*fd) && (*fd == STDIN_FILENO ? standard_input : output).value > 0)
            r = interpose(fd);
    }
    return r < 0 ? r : timeout.value > 0 ? thread_start(NULL, keep_time, NULL) : 0;
}

void meter_finish(void)
{
    if (command_ended >= 0)
        eventfd_write(command_ended, 1);
    for (size_t i = 0; i < ARRAY_LEN(streams); i++)
        if (streams[i].is_copied)
            pthread_join(streams[i].thread, NULL);
    const struct limit *limit = passed;
    if (!limit)
        return;
    log_notice("the command was %s: it passed `[limits.shell] %s`, %lld %s",
               limit == &input ? "refused" : "stopped", limit->key, (long long)limit->value,
               limit->unit);
    _exit(limit == &timeout ? STATUS_TIMED_OUT : STATUS_BOX_FAILED);
}
