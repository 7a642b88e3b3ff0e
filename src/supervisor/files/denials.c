#include "supervisor/files/denials.h"

#include <poll.h>
#include <sys/stat.h>
#include <termios.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/string_set.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"
#include "policy/temporal/table.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/probes.h"
#include "supervisor/files/workers.h"
#include "supervisor/records/telemetry.h"

#define REMEMBERED_BYTES_MAX (4 * MIB) /* past it, a path may be told more than once */
#define LINE_BYTES_MAX (128 * KIB)

enum {
    HELD_BACK_MAX = 100
};

struct denials {
    pthread_mutex_t lock;
    struct string_set told;
    size_t told_bytes;
    struct strings held_back;
    size_t held_back_count;
};

struct denials *denials_new(void)
{
    struct denials *denials = NEW(struct denials);
    pthread_mutex_init(&denials->lock, NULL);
    return denials;
}

void denials_free(struct denials *denials)
{
    if (!denials)
        return;
    for (size_t i = 0; i < denials->held_back.count; i++)
        log_plain("%s", denials->held_back.items[i]);
    if (denials->held_back_count > denials->held_back.count)
        log_notice("%zu more paths were denied; the records name them",
                   denials->held_back_count - denials->held_back.count);
    strings_done(&denials->held_back);
    string_set_done(&denials->told);
    free(denials);
}

bool denials_is_first(struct denials *denials, const char *path)
{
    AUTO_LOCK(&denials->lock);
    bool is_first = !string_set_has(&denials->told, path);
    if (is_first && denials->told_bytes < REMEMBERED_BYTES_MAX) {
        denials->told_bytes += strlen(path);
        string_set_add(&denials->told, path);
    }
    return is_first;
}

/* An agent that runs as a command reads each of its own commands through another stream. */
static bool is_news_to_reader(struct caller *caller, const char *path)
{
    AUTO_CLOSE int fd = caller_file(caller, STDERR_FILENO, NULL);
    struct stat stream = { 0 };
    if (fd >= 0)
        fstat(fd, &stream);
    AUTO_FREE char *key = string_format("%ju %s", (uintmax_t)stream.st_ino, path);
    return denials_is_first(caller->mediator->denials, key);
}

/* The result may point into `file`. */
static const char *program_of(const struct caller *caller, char file[PATH_MAX])
{
    const struct mediator_hooks *hooks = &caller->mediator->hooks;
    if (caller_link(caller, "exe", file) < 0)
        return "?";
    return (hooks->program_name ? hooks->program_name(hooks->context, file) : NULL)
               ?: path_last_name(file);
}

bool denials_is_probe(const struct caller *caller, const char *path)
{
    char file[PATH_MAX];
    return is_start_up_probe(program_of(caller, file), path);
}

void denials_note(struct caller *caller, const char *path, const char *text)
{
    char file[PATH_MAX];
    if (!caller->denial && is_news_to_reader(caller, path))
        caller->denial = string_format(
            "%s: %s: %s", serves_commands(caller->mediator) ? "strands-shell" : "strands-box",
            program_of(caller, file), text);
}

void denials_note_recorded(struct caller *caller, const char *path, const char *text)
{
    /* A program that was told to read such a file still says that it could not. */
    if (denials_is_probe(caller, path))
        telemetry_discount_denial(caller->mediator->rules->enforcer->options.telemetry);
    else
        denials_note(caller, path, text);
}

int denials_write(void *context)
{
    struct denial_output *output = context;
    while (output->rest.len > 0) {
        int len = or_errno(write(output->fd, output->rest.ptr, output->rest.len));
        if (len == -EAGAIN)
            len =
                or_errno(poll(&(struct pollfd){ output->fd, POLLOUT, 0 }, 1, -1)) < 0 ? -EINTR : 0;
        struct slice written;
        if (len < 0 || !slice_take(&output->rest, (size_t)len, &written))
            return len;
        /* A signal can cut a write short too, and the caller may have gone meanwhile. */
        if (len > 0 && output->rest.len > 0)
            return -EINTR;
    }
    return 0;
}

static void print_to(struct caller *caller, int fd, const char *line)
{
    AUTO_BUFFER struct buffer text = buffer_with_limit(LINE_BYTES_MAX);
    buffer_append_string(&text, line);
    buffer_append_byte(&text, '\n');
    struct denial_output output = { fd, buffer_slice(&text) };
    /* A stderr that takes nothing leaves no other way to tell. */
    int ignored __attribute__((unused)) = workers_wait_for(caller, denials_write, &output);
}

void caller_print(struct caller *caller, const char *line)
{
    AUTO_CLOSE int fd = caller_descriptor(caller, STDERR_FILENO);
    if (fd >= 0)
        print_to(caller, fd, line);
}

static bool is_full_screen(int fd)
{
    struct termios terminal;
    return tcgetattr(fd, &terminal) == 0 && !(terminal.c_lflag & ICANON);
}

static void hold_back(struct denials *denials, const char *line)
{
    AUTO_LOCK(&denials->lock);
    if (denials->held_back_count++ < HELD_BACK_MAX)
        strings_add(&denials->held_back, line);
}

void denials_print(struct caller *caller)
{
    AUTO_FREE char *line = take_ptr(&caller->denial);
    AUTO_CLOSE int fd = line ? caller_descriptor(caller, STDERR_FILENO) : -1;
    if (fd < 0)
        return;
    if (!serves_commands(caller->mediator) && is_full_screen(fd)) {
        hold_back(caller->mediator->denials, line);
        return;
    }
    AUTO_BUFFER struct buffer escaped = buffer_with_limit(LINE_BYTES_MAX - 1);
    text_append_escaped(&escaped, slice_of_string(line));
    print_to(caller, fd, buffer_string(&escaped));
}
