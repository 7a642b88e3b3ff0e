#include "supervisor/peers/commands.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/random.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "lib/wire/gateway.h"

enum {
    UNPRINTED_MAX = 64 * KIB, /* lines past it are dropped */
    PRINT_WAIT_MS = 1000,
};

/* Guards the list and every printer. It is static because a printer can outlive the list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A command's stderr can stall for ever, and cannot be made non-blocking behind its back. So a
 * thread prints on it, for as long as there is something to print. Whichever of that thread and the
 * command ends last frees this. */
struct printer {
    pthread_cond_t finished;
    int fd;
    struct buffer unprinted;
    bool is_running;
    bool is_closed; /* takes no more lines, and lets go of `fd` when it has printed the rest */
    bool is_abandoned;
};

struct egress_command {
    LIST_ENTRY(egress_command) link;
    char token[COMMAND_TOKEN_LEN + 1];
    char traceparent[TRACEPARENT_LEN + 1];
    struct printer *printer;
    _Atomic(char *) text;
};

static void printer_free(struct printer *printer)
{
    fd_close(&printer->fd);
    buffer_done(&printer->unprinted);
    free(printer);
}

/* Returns how much is dealt with. What cannot be written at all counts as dealt with. */
static size_t write_some(int fd, const uint8_t *bytes, size_t len)
{
    if (poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, PRINT_WAIT_MS) <= 0)
        return 0;
    ssize_t written = write(fd, bytes, len);
    return written > 0 ? (size_t)written : errno == EAGAIN ? 0 : len;
}

static void *print_all(void *argument)
{
    struct printer *printer = argument;
    pthread_mutex_lock(&lock);
    while (printer->unprinted.len > 0 && !printer->is_abandoned) {
        uint8_t part[PIPE_BUF];
        size_t len = printer->unprinted.len < sizeof(part) ? printer->unprinted.len : sizeof(part);
        memcpy(part, printer->unprinted.data, len);
        pthread_mutex_unlock(&lock);
        len = write_some(printer->fd, part, len);
        pthread_mutex_lock(&lock);
        buffer_drop_front(&printer->unprinted, len);
    }
    printer->is_running = false;
    if (printer->is_closed)
        fd_close(&printer->fd);
    bool is_last = printer->is_abandoned;
    pthread_cond_signal(&printer->finished);
    pthread_mutex_unlock(&lock);
    if (is_last)
        printer_free(printer);
    return NULL;
}

/* Under the lock. */
static void printer_add(struct printer *printer, struct slice line)
{
    bool is_open = !printer->is_closed && printer->fd >= 0;
    if (is_open && line.len <= UNPRINTED_MAX - printer->unprinted.len)
        buffer_append(&printer->unprinted, line.ptr, line.len);
    if (is_open && !printer->is_running)
        printer->is_running = thread_start(NULL, print_all, printer) == 0;
}

static void printer_close(struct printer *printer)
{
    int64_t deadline_ms = clock_monotonic_ms() + PRINT_WAIT_MS;
    pthread_mutex_lock(&lock);
    while (!printer->is_closed && printer->is_running &&
           thread_wait_until(&printer->finished, &lock, deadline_ms))
        ;
    printer->is_closed = true;
    if (!printer->is_running)
        fd_close(&printer->fd);
    pthread_mutex_unlock(&lock);
}

static void printer_release(struct printer *printer)
{
    printer_close(printer);
    pthread_mutex_lock(&lock);
    printer->is_abandoned = true;
    bool is_last = !printer->is_running;
    pthread_mutex_unlock(&lock);
    if (is_last)
        printer_free(printer);
}

/* It will stand in a header. Whether it is a valid context is for its readers to judge. */
static bool looks_like_traceparent(const char *text)
{
    return text && strlen(text) == TRACEPARENT_LEN &&
           strspn(text, "0123456789abcdef-") == TRACEPARENT_LEN;
}

struct egress_command *commands_add(struct commands *commands, int stderr_fd,
                                    const char *traceparent)
{
    struct egress_command *command = NEW(struct egress_command);
    random_hex(command->token, sizeof(command->token));
    if (looks_like_traceparent(traceparent))
        memcpy(command->traceparent, traceparent, TRACEPARENT_LEN);
    command->printer = NEW(struct printer);
    *command->printer =
        (struct printer){ .finished = PTHREAD_COND_INITIALIZER,
                          .fd = fcntl(stderr_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                          .unprinted = buffer_with_limit(UNPRINTED_MAX) };
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&commands->list, command, link);
    pthread_mutex_unlock(&lock);
    return command;
}

const char *egress_command_token(const struct egress_command *command)
{
    return command->token;
}

void egress_command_close_stderr(struct egress_command *command)
{
    printer_close(command->printer);
}

void commands_remove(struct egress_command *command)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(command, link);
    pthread_mutex_unlock(&lock);
    printer_release(command->printer);
    free(command->text);
    free(command);
}

static struct egress_command *find(struct commands *commands, const char *token)
{
    struct egress_command *command = *token ? LIST_FIRST(&commands->list) : NULL;
    while (command && !text_equal(command->token, token))
        command = LIST_NEXT(command, link);
    return command;
}

void commands_get_traceparent(struct commands *commands, const char *token,
                              char ret[TRACEPARENT_LEN + 1])
{
    ret[0] = '\0';
    pthread_mutex_lock(&lock);
    const struct egress_command *command = find(commands, token);
    if (command)
        memcpy(ret, command->traceparent, sizeof(command->traceparent));
    pthread_mutex_unlock(&lock);
}

void egress_command_set_words(struct egress_command *command, const struct strings *words)
{
    command->text = strings_join(words, " ");
}

char *commands_copy_text(struct commands *commands, const char *token)
{
    pthread_mutex_lock(&lock);
    const struct egress_command *command = find(commands, token);
    char *text = command && command->text ? string_copy(command->text) : NULL;
    pthread_mutex_unlock(&lock);
    return text;
}

void commands_print(struct commands *commands, const char *token, const char *label,
                    struct slice text)
{
    AUTO_BUFFER struct buffer line = buffer_with_limit(UNPRINTED_MAX);
    buffer_printf(&line, "strands-shell: %s: ", label);
    text_append_escaped(&line, text);
    pthread_mutex_lock(&lock);
    struct egress_command *command = find(commands, token);
    if (command && buffer_append_byte(&line, '\n'))
        printer_add(command->printer, buffer_slice(&line));
    pthread_mutex_unlock(&lock);
}
