#include "supervisor/peers/commands.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "supervisor/files/denials.h"

enum {
    UNPRINTED_MAX = 64 * KIB, /* lines past it are dropped */
    PRINT_WAIT_MS = 1000,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_printed = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, egress_command) running;

/* It will stand in a header. Whether it is a valid context is for its readers to judge. */
static bool looks_like_traceparent(const char *text)
{
    return text && strlen(text) == TRACEPARENT_LEN &&
           strspn(text, "0123456789abcdef-") == TRACEPARENT_LEN;
}

struct egress_command *egress_command_new(int stderr_fd, const char *traceparent)
{
    struct egress_command *command = NEW(struct egress_command);
    random_hex(command->token, sizeof(command->token));
    if (looks_like_traceparent(traceparent))
        memcpy(command->traceparent, traceparent, TRACEPARENT_LEN);
    command->stderr_fd = fcntl(stderr_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    command->unprinted = buffer_with_limit(UNPRINTED_MAX);
    AUTO_LOCK(&lock);
    LIST_INSERT_HEAD(&running, command, link);
    return command;
}

/* Under the lock, which it lets go of for each write. What cannot be written at all is dropped. */
static void print_rest(struct egress_command *command, int64_t deadline_ms)
{
    struct buffer *unprinted = &command->unprinted;
    command->is_printing = true;
    for (int r = 0; unprinted->len > 0 && (r != -EINTR || clock_monotonic_ms() < deadline_ms);) {
        uint8_t part[PIPE_BUF];
        size_t len = MIN(unprinted->len, sizeof(part));
        struct denial_output output = { command->stderr_fd,
                                        slice_of(memcpy(part, unprinted->data, len), len) };
        pthread_mutex_unlock(&lock);
        r = thread_attempt(denials_write, &output);
        pthread_mutex_lock(&lock);
        buffer_drop_front(unprinted, r == -EINTR ? len - output.rest.len : len);
    }
    command->is_printing = false;
    pthread_cond_broadcast(&has_printed);
}

void egress_command_close_stderr(struct egress_command *command)
{
    AUTO_LOCK(&lock);
    command->is_closed = true;
    while (command->is_printing)
        pthread_cond_wait(&has_printed, &lock);
    if (command->stderr_fd >= 0)
        print_rest(command, clock_monotonic_ms() + PRINT_WAIT_MS);
    fd_close(&command->stderr_fd);
}

void egress_command_free(struct egress_command *command)
{
    if (!command)
        return;
    egress_command_close_stderr(command);
    AUTO_LOCK(&lock);
    LIST_REMOVE(command, link);
    buffer_done(&command->unprinted);
    free(command->text);
    free(command);
}

static struct egress_command *find(const char *token)
{
    struct egress_command *command = *token ? LIST_FIRST(&running) : NULL;
    while (command && !text_equal(command->token, token))
        command = LIST_NEXT(command, link);
    return command;
}

void commands_get_traceparent(const char *token, char ret[TRACEPARENT_LEN + 1])
{
    AUTO_LOCK(&lock);
    const struct egress_command *command = find(token);
    if (command)
        memcpy(ret, command->traceparent, sizeof(command->traceparent));
}

char *commands_copy_text(const char *token)
{
    AUTO_LOCK(&lock);
    const struct egress_command *command = find(token);
    return command && command->text ? string_copy(command->text) : NULL;
}

void commands_print(const char *token, const char *label, struct slice text)
{
    AUTO_FREE char *escaped = text_escaped(text);
    AUTO_FREE char *line = string_format("strands-shell: %s: %s\n", label, escaped);
    AUTO_LOCK(&lock);
    struct egress_command *command = find(token);
    if (!command || command->is_closed)
        return;
    if (strlen(line) <= UNPRINTED_MAX - command->unprinted.len)
        buffer_append_string(&command->unprinted, line);
    if (!command->is_printing)
        print_rest(command, 0);
}
