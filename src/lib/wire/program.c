#include "lib/wire/program.h"

#include <assert.h>
#include <signal.h>
#include <sys/stat.h>

struct inheritance inheritance_of_self(void)
{
    struct inheritance inheritance = { .umask = umask(0) };
    umask(inheritance.umask);
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            inheritance.ignored_signals |= UINT64_C(1) << (number - 1);
    }
    return inheritance;
}

void inheritance_add_fd(struct inheritance *inheritance, int fd, int number)
{
    assert(inheritance->fd_count < MESSAGE_FDS_MAX);
    inheritance->fds[inheritance->fd_count] = fd;
    inheritance->fd_numbers[inheritance->fd_count++] = number;
}

int inheritance_find_fd(const struct inheritance *inheritance, int number)
{
    for (size_t i = 0; i < inheritance->fd_count; i++)
        if (inheritance->fd_numbers[i] == number)
            return inheritance->fds[i];
    return -1;
}

void inheritance_put(struct buffer *body, const struct inheritance *inheritance)
{
    message_put_number(body, inheritance->umask);
    message_put_number(body, (int64_t)inheritance->ignored_signals);
    for (size_t i = 0; i < inheritance->fd_count; i++)
        message_put_number(body, inheritance->fd_numbers[i]);
}

void inheritance_get(struct message *message, struct inheritance *inheritance)
{
    struct message_reader *reader = &message->reader;
    *inheritance = (struct inheritance){ .umask = (uint32_t)message_get_number(reader) & 0777 };
    inheritance->ignored_signals = (uint64_t)message_get_number(reader);
    for (size_t i = 0; i < message->fd_count; i++) {
        int64_t number = message_get_number(reader);
        if (number < 0 || number > INHERITED_FD_NUMBER_MAX ||
            inheritance_find_fd(inheritance, (int)number) >= 0)
            reader->failed = true;
        else
            inheritance_add_fd(inheritance, message->fds[i], (int)number);
    }
}
