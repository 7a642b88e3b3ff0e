#include "shim/relay.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/sys/thread.h"
#include "lib/wire/message.h"
#include "lib/wire/shim.h"

enum {
    CHUNK_BYTES = 64 * KIB,
};

static int broker;
static pthread_t output_thread;

/* The client may have made its streams non-blocking. */
static bool may_retry(int fd, short events)
{
    return errno == EINTR || (errno == EAGAIN && poll(&(struct pollfd){ fd, events, 0 }, 1, -1));
}

bool relay_copy(int from, int to, int64_t *left)
{
    char chunk[CHUNK_BYTES];
    ssize_t len = read(from, chunk, left && *left < CHUNK_BYTES ? (size_t)*left : sizeof(chunk));
    if (len <= 0)
        return len < 0 && may_retry(from, POLLIN);
    if (left)
        *left -= len;
    for (ssize_t done = 0; done < len;) {
        ssize_t written = write(to, chunk + done, (size_t)(len - done));
        if (written < 0 && !may_retry(to, POLLOUT))
            return false;
        done += written > 0 ? written : 0;
    }
    return true;
}

static void *copy_input(void *unused)
{
    while (relay_copy(STDIN_FILENO, broker, NULL))
        ;
    shutdown(broker, SHUT_WR);
    return unused;
}

/* Once nobody reads the output, the client has gone. The broker sees that as a hang-up. */
static void *copy_output(void *unused)
{
    struct pollfd events[] = { { broker, POLLIN, 0 }, { STDOUT_FILENO, 0, 0 } };
    while (poll(events, ARRAY_LEN(events), -1) < 0 ||
           (!events[1].revents && relay_copy(broker, STDOUT_FILENO, NULL)))
        ;
    shutdown(broker, SHUT_RDWR);
    return unused;
}

int relay_start(int socket)
{
    broker = socket;
    signal(SIGPIPE, SIG_IGN);
    return thread_start(&output_thread, copy_output, NULL) ?: thread_start(NULL, copy_input, NULL);
}

void relay_finish(void)
{
    pthread_join(output_thread, NULL);
}

void relay_send_signal(int socket, int number)
{
    /* If the command has ended, its status is on the way. */
    int ignored __attribute__((unused)) =
        message_send(socket, SHIM_SIGNAL, MESSAGE_NUMBERS(number), NULL, 0);
}
