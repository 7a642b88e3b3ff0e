/* box-reaper: runs the program in its arguments, and adopts whatever that leaves running, such as
 * gpg-agent. It ends them all when the supervisor hangs up, as it does when it is killed. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/sys/spawn.h"
#include "lib/sys/thread.h"
#include "lib/wire/reaper.h"

enum {
    GRACE_MS = 1000, /* between SIGTERM and SIGKILL, for a daemon to remove its sockets and locks */
    ROUND_MS = 100,
};

static void report(int status, bool is_staying)
{
    struct reaper_report message = { status, is_staying };
    send(STDIN_FILENO, &message, sizeof(message), MSG_NOSIGNAL);
}

/* Returns whether a child is left. */
static bool reap(pid_t *program)
{
    int status, program_status = -1;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        program_status = child == *program ? status : program_status;
    if (program_status >= 0) {
        report(program_status, child == 0);
        *program = 0;
    }
    return child == 0;
}

/* Their own children come here as they die. An id stays a child's until it is reaped. */
static void signal_children(int number)
{
    AUTO_BUFFER struct buffer list = buffer_with_limit(MIB);
    if (file_read(AT_FDCWD, "/proc/thread-self/children", &list) < 0)
        exit(EXIT_FAILURE);
    char *rest = (char *)buffer_string(&list);
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
        kill(child, number);
}

int main(int argc, char **argv)
{
    sigset_t deaths = SIGNAL_SET(SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &deaths, NULL);
    struct pollfd events[] = { { signalfd(-1, &deaths, SFD_CLOEXEC), POLLIN, 0 },
                               { STDIN_FILENO, POLLIN, 0 } };
    if (argc < 2 || events[0].fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return EXIT_FAILURE;
    struct spawn spawn = { .argv = &argv[1], .environment = environ, .has_own_session = true };
    int fds[] = { SPAWN_DEV_NULL, STDOUT_FILENO, SPAWN_DEV_NULL };
    pid_t program = spawn_start(&spawn, fds, ARRAY_LEN(fds));
    if (program < 0)
        report(program, false);

    for (int64_t kill_at_ms = 0; reap(&program);) {
        if (!kill_at_ms && events[1].revents)
            kill_at_ms = clock_monotonic_ms() + GRACE_MS;
        if (kill_at_ms)
            signal_children(clock_monotonic_ms() < kill_at_ms ? SIGTERM : SIGKILL);
        struct signalfd_siginfo death;
        if (poll(events, kill_at_ms ? 1 : 2, kill_at_ms ? ROUND_MS : -1) > 0 && events[0].revents &&
            read(events[0].fd, &death, sizeof(death)) < 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
