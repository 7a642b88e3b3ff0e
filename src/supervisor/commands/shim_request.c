#include "supervisor/commands/shim_request.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    SHIM_PATIENCE_SECONDS = 60, /* a shim sends each message at once, and takes one short answer */
    SHIMS_MAX = 512,
};

static void turn_away(int socket, int cause)
{
    if (cause == -EUSERS)
        shim_refuse(socket, STATUS_BOX_FAILED,
                    "strands-box: too many commands and tools at once; the limit is %d", SHIMS_MAX);
    else
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: cannot take the request: %s",
                    strerrordesc_np(-cause));
}

struct connection_limit shim_limit = { SHIMS_MAX, .refuse = turn_away };

bool shim_request_parse(struct shim_request *request)
{
    struct message_reader *reader = &request->message.reader;
    request->own_path = message_get_string(reader);
    request->typed_path = message_get_string(reader);
    message_get_strings(reader, &request->argv);
    message_get_strings(reader, &request->environment);
    request->directory = message_get_string(reader);
    request->has_new_terminal = message_get_number(reader);
    inheritance_get(&request->message, &request->inheritance);
    return message_reader_finished(reader) && request->argv.count > 0 &&
           request->own_path[0] == '/' && request->directory[0] == '/';
}

/* A directory or O_PATH descriptor would open one sandbox's view to another. */
static bool is_plain_stream(int fd)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);
    return flags >= 0 && !(flags & O_PATH) && fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode);
}

/* Standard streams must be plain. Any other descriptor that is not is left behind. */
static bool keep_plain_streams(struct inheritance *inheritance)
{
    struct inheritance offered = *inheritance;
    inheritance->fd_count = 0;
    for (size_t i = 0; i < offered.fd_count; i++) {
        if (is_plain_stream(offered.fds[i]))
            inheritance_add_fd(inheritance, offered.fds[i], offered.fd_numbers[i]);
        else if (offered.fd_numbers[i] <= STDERR_FILENO)
            return false;
    }
    return true;
}

bool shim_request_receive(int socket, enum shim_message type, struct shim_request *request)
{
    socket_limit_waits(socket, SHIM_PATIENCE_SECONDS);
    int r = message_receive(socket, SHIM_MESSAGE_MAX, &request->message);
    const char *problem = NULL;
    if (r < 0)
        problem = strerrordesc_np(-r);
    else if (request->message.type != type || !shim_request_parse(request))
        problem = "it is malformed";
    else if (!keep_plain_streams(&request->inheritance))
        problem = "a standard stream is a directory or an O_PATH descriptor";
    if (problem)
        shim_refuse(socket, STATUS_BOX_FAILED, "strands-box: cannot take the request: %s", problem);
    return !problem;
}

void shim_request_close_fds(struct shim_request *request)
{
    for (size_t i = 0; i < request->message.fd_count; i++)
        fd_close(&request->message.fds[i]);
    request->inheritance.fd_count = 0;
}

void shim_request_done(struct shim_request *request)
{
    strings_done(&request->argv);
    strings_done(&request->environment);
    message_done(&request->message);
    *request = (struct shim_request){ 0 };
}

/* The answer fits the socket's empty buffer, and a shim that has gone needs none. */
static void send_answer(int socket, enum shim_message type, int number, const char *text)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(128 * KIB);
    message_put_number(&body, number);
    message_put_string(&body, text);
    if (message_send(socket, type, &body, NULL, 0) < 0)
        shutdown(socket, SHUT_RDWR);
}

void shim_answer(int socket, enum shim_message type, int number)
{
    send_answer(socket, type, number, "");
}

void shim_refuse_verbatim(int socket, int status, const char *text)
{
    send_answer(socket, SHIM_REFUSED, status, text);
}

void shim_refuse(int socket, int status, const char *format, ...)
{
    char text[ERROR_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    AUTO_FREE char *escaped = text_escaped(slice_of_string(text));
    shim_refuse_verbatim(socket, status, escaped);
}

int shim_take_signal(int socket)
{
    AUTO_MESSAGE struct message message = { 0 };
    if (message_receive(socket, sizeof(int64_t), &message) < 0 || message.type != SHIM_SIGNAL)
        return 0;
    int64_t number = message_get_number(&message.reader);
    return number > 0 && number < NSIG ? (int)number : 0;
}

int shim_pass_on_signal(int socket, struct sandbox *sandbox)
{
    int number = shim_take_signal(socket);
    if (number > 0)
        sandbox_signal(sandbox, number);
    return number;
}

int shim_attend(int socket, struct sandbox *sandbox, struct suspendable *member, struct error *err)
{
    suspension_note_start(member, sandbox);
    for (;;) {
        struct pollfd events[] = { { sandbox_fd(sandbox), POLLIN, 0 }, { socket, POLLIN, 0 } };
        poll(events, ARRAY_LEN(events), -1);
        if (events[0].revents) {
            struct sandbox_event event;
            int r = sandbox_next_event(sandbox, &event, err);
            if (r < 0)
                sandbox_kill(sandbox);
            if (r < 0 || event.has_ended)
                return r < 0 ? r : event.value;
            suspension_note_stop(member);
        } else if (events[1].revents) {
            int number = shim_pass_on_signal(socket, sandbox);
            if (number == 0) {
                sandbox_kill(sandbox);
                return error_set(err, -ECANCELED, "the command was cut short");
            }
            suspension_note_signal(member, number);
        }
    }
}
