#include "supervisor/files/denials.h"

#include <poll.h>
#include <sys/stat.h>
#include <termios.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "policy/temporal/table.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/probes.h"
#include "supervisor/files/workers.h"
#include "supervisor/records/telemetry.h"

#define LINE_BYTES_MAX (128 * KIB)

void denials_done(struct denials *denials)
{
    for (size_t i = 0; i < HELD_BACK_MAX && denials->held_back[i]; i++) {
        log_plain("%s", denials->held_back[i]);
        free(denials->held_back[i]);
    }
    if (denials->held_back_count > HELD_BACK_MAX)
        log_notice("%zu more paths were denied; the records name them",
                   denials->held_back_count - HELD_BACK_MAX);
    seen_paths_done(&denials->told);
}

/* An agent that runs as a command reads each of its own commands through another stream. */
static bool is_news_to_reader(struct caller *caller, const char *path)
{
    AUTO_CLOSE int fd = caller_file(caller, STDERR_FILENO, NULL);
    struct stat stream = { 0 };
    if (fd >= 0)
        fstat(fd, &stream);
    AUTO_FREE char *key = string_format("%ju %s", (uintmax_t)stream.st_ino, path);
    return seen_paths_add(&caller->mediator->denials.told, key);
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

void denials_print(struct caller *caller)
{
    AUTO_FREE char *line = take_ptr(&caller->denial);
    AUTO_CLOSE int fd = line ? caller_descriptor(caller, STDERR_FILENO) : -1;
    if (fd < 0)
        return;
    if (!serves_commands(caller->mediator) && is_full_screen(fd)) {
        struct denials *denials = &caller->mediator->denials;
        size_t place = denials->held_back_count++;
        if (place < HELD_BACK_MAX)
            denials->held_back[place] = take_ptr(&line);
        return;
    }
    AUTO_BUFFER struct buffer escaped = buffer_with_limit(LINE_BYTES_MAX - 1);
    text_append_escaped(&escaped, slice_of_string(line));
    print_to(caller, fd, buffer_string(&escaped));
}
