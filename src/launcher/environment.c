/* PID 1 of the sandbox that all commands share. It starts each command's first process, passes
 * signals on, and reports how that process ended. What it leaves behind goes on until the run ends.
 *
 * Commands can see a first process before it is confined. Landlock keeps them from tracing it. */
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "launcher/backend.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

enum {
    KILL_PASSES = 3
};

struct leader {
    pid_t process;
    int socket;
    bool is_killed; /* and its socket has no more to say */
};

static struct leader *leaders;
static size_t leader_count;
static int64_t kill_at_ms; /* 0 until the run is ending */

static noreturn void finish(void)
{
    backend->kill(-1, SIGKILL);
    for (int status; backend->reap_killed(&status) > 0;)
        continue;
    wire_send_number(control_socket, WIRE_ENDED, 0);
    _exit(0);
}

static void start_command(struct enclosure enclosure, struct message *order)
{
    pid_t child = backend->fork();
    if (child < 0)
        report_failure(order->fds[0], STEP_APPLY, fork_failure("cannot fork"), errno);
    else if (child > 0)
        *ARRAY_APPEND(leaders, leader_count) =
            (struct leader){ .process = child, .socket = take_fd(&order->fds[0]) };
    if (child != 0)
        return;
    for (size_t i = 0; i < leader_count; i++)
        close(leaders[i].socket);
    close(control_socket);
    control_socket = order->fds[0];
    enclosure.start_socket = order->fds[1];
    enclosure.untrapped = (unsigned)message_get_number(&order->reader);
    confine_and_run(&enclosure);
}

/* Programs such as `timeout` have process groups of their own. A group's members cannot fork their
 * way out of a kill, but one may start a new group meanwhile, hence the passes. */
static void kill_session(pid_t leader)
{
    program_signal(leader, SIGKILL);
    DIR *processes = opendir("/proc");
    for (int pass = 0; processes && pass < KILL_PASSES; pass++, rewinddir(processes)) {
        for (const struct dirent *entry; (entry = readdir(processes));) {
            pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
            pid_t group = process > 1 && getsid(process) == leader ? getpgid(process) : 0;
            if (group > 1)
                backend->kill(-group, SIGKILL);
        }
    }
    if (processes)
        closedir(processes);
}

static void obey_for(struct leader *leader)
{
    AUTO_MESSAGE struct message order = { 0 };
    if (message_receive(leader->socket, KIB, &order) == 0 && order.type == WIRE_SIGNAL) {
        program_signal(leader->process, (int)message_get_number(&order.reader));
        return;
    }
    kill_session(leader->process);
    leader->is_killed = true;
}

static void obey(const struct enclosure *enclosure)
{
    AUTO_MESSAGE struct message order = { 0 };
    if (message_receive(control_socket, WIRE_MESSAGE_MAX, &order) < 0)
        finish();
    if (order.type == WIRE_NEW_COMMAND && order.fd_count == 2) {
        start_command(*enclosure, &order);
    } else if (order.type == WIRE_TERMINATE) {
        /* A stopped process handles SIGTERM only once it continues. */
        if (backend->kill(-1, SIGTERM) < 0)
            finish();
        backend->kill(-1, SIGCONT);
        kill_at_ms = clock_monotonic_ms() + SANDBOX_GRACE_MS;
    }
    /* An order whose descriptors did not arrive fails for the one who gave it, and no one else. */
    backend->obey(&order);
}

static void reap(void)
{
    int status;
    pid_t child;
    while ((child = backend->reap(&status)) > 0) {
        struct leader *leader = leaders;
        while (leader < leaders + leader_count && leader->process != child)
            leader++;
        if (leader == leaders + leader_count)
            continue;
        if (WIFSTOPPED(status)) {
            program_report_stop(leader->socket, status);
            continue;
        }
        wire_send_number(leader->socket, WIRE_ENDED, status);
        close(leader->socket);
        *leader = leaders[--leader_count];
    }
    if (child < 0 && kill_at_ms)
        finish();
}

void environment_main(const struct enclosure *enclosure, int children)
{
    enum {
        CHILDREN,
        CONTROL,
        LEADERS
    };
    close(enclosure->start_socket);
    wire_send_number(control_socket, WIRE_READY, 0);
    for (;;) {
        int64_t left_ms = kill_at_ms ? kill_at_ms - clock_monotonic_ms() : -1;
        if (kill_at_ms && left_ms <= 0)
            finish();
        size_t count = leader_count;
        AUTO_FREE struct pollfd *events = memory_zeroed(LEADERS + count, sizeof(*events));
        events[CHILDREN] = (struct pollfd){ children, POLLIN, 0 };
        events[CONTROL] = (struct pollfd){ control_socket, POLLIN, 0 };
        for (size_t i = 0; i < count; i++)
            events[LEADERS + i] =
                (struct pollfd){ leaders[i].is_killed ? -1 : leaders[i].socket, POLLIN, 0 };
        poll(events, LEADERS + count, (int)left_ms);

        for (size_t i = 0; i < count; i++)
            if (events[LEADERS + i].revents)
                obey_for(&leaders[i]);
        struct signalfd_siginfo ignored;
        if (events[CHILDREN].revents && read(children, &ignored, sizeof(ignored)) > 0)
            reap();
        if (events[CONTROL].revents)
            obey(enclosure);
    }
}
