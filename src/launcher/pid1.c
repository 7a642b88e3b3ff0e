/* A sandbox's PID 1, or the keeper in its place. It builds the view, starts the program, passes
 * signals on, and reports how the program ended once nothing else is left. It reads nothing from
 * the workload.
 *
 * An environment has no program. Its PID 1 does the same for each command's first process, its
 * leader, and what that leaves behind goes on until the run ends. Commands can see a leader before
 * it is confined. Landlock keeps them from tracing it. */
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "launcher/backend.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/directory.h"

enum {
    KILL_PASSES = 3
};

struct leader {
    pid_t process;
    int socket;
    bool is_killed; /* and its socket has no more to say */
};

static pid_t program; /* 0 once it has ended, since its id may be reused */
static int program_status;
static struct leader *leaders;
static size_t leader_count;
static int64_t kill_at_ms; /* 0 until something has been told to terminate */

static struct enclosure build(void)
{
    AUTO_MESSAGE struct message order = { 0 };
    AUTO_VIEW struct view view = { 0 };
    if (message_receive(control_socket, WIRE_MESSAGE_MAX, &order) < 0 || order.type != WIRE_BUILD ||
        order.fd_count == 0)
        _exit(0);
    struct enclosure enclosure = { .landlock_abi = (int)message_get_number(&order.reader) };
    enclosure.untrapped = (unsigned)message_get_number(&order.reader);
    const char *directory = message_get_string(&order.reader);
    wire_get_view(&order.reader, &view);
    errno = EPROTO;
    if (!message_reader_finished(&order.reader))
        fail(STEP_READ, "the view is malformed");

    enclosure.start_socket = take_fd(&order.fds[0]);
    enclosure.profile = view.profile;
    backend->build(&view, order.fd_count > 1 ? order.fds[1] : -1,
                   profile_runs_commands(view.profile) ? NULL : directory, &enclosure);
    return enclosure;
}

static pid_t start(struct enclosure *enclosure)
{
    pid_t child = must(backend->fork(), "%s", fork_failure("cannot fork"));
    if (child == 0)
        confine_and_run(enclosure);
    fd_close(&enclosure->start_socket);
    fd_close(&enclosure->root);
    fd_close(&enclosure->ruleset);
    fd_close(&enclosure->uncovered_root);
    return child;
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

static noreturn void finish(void)
{
    int status;
    backend->kill(-1, SIGKILL);
    for (pid_t child; (child = backend->reap_killed(&status)) > 0;)
        if (child == program)
            program_status = status;
    wire_send_number(control_socket, WIRE_ENDED, program_status);
    _exit(0);
}

/* Signals that stop or end a job go to its whole group, as a terminal sends them. A process has a
 * group of its own only just before its exec. */
static void signal_job(pid_t process, int number)
{
    if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM ||
        backend->kill(-process, number) < 0)
        backend->kill(process, number);
}

/* A stopped process handles SIGTERM only once it continues. */
static void terminate(void)
{
    if (program) {
        signal_job(program, SIGTERM);
        signal_job(program, SIGCONT);
    } else if (backend->kill(-1, SIGTERM) < 0) {
        finish();
    } else {
        backend->kill(-1, SIGCONT);
    }
    if (kill_at_ms == 0)
        kill_at_ms = clock_monotonic_ms() + SANDBOX_GRACE_MS;
}

/* Programs such as `timeout` have process groups of their own. A group's members cannot fork their
 * way out of a kill, but one may start a new group meanwhile, hence the passes. */
static void kill_session(pid_t leader)
{
    signal_job(leader, SIGKILL);
    AUTO_DIRECTORY DIR *processes = opendir("/proc");
    for (int pass = 0; processes && pass < KILL_PASSES; pass++, rewinddir(processes)) {
        for (const struct dirent *entry; (entry = readdir(processes));) {
            pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
            pid_t group = process > 1 && getsid(process) == leader ? getpgid(process) : 0;
            if (group > 1)
                backend->kill(-group, SIGKILL);
        }
    }
}

static void reap(void)
{
    int status;
    pid_t child, earlier = program;
    while ((child = backend->reap(&status)) > 0) {
        size_t i = 0;
        while (i < leader_count && leaders[i].process != child)
            i++;
        int socket = child == program ? control_socket : i < leader_count ? leaders[i].socket : -1;
        if (socket < 0)
            continue;
        if (WIFSTOPPED(status)) {
            /* A program can stop faster than Box listens, and orders must still be taken. */
            if (poll(&(struct pollfd){ socket, POLLOUT, 0 }, 1, 0) > 0)
                wire_send_number(socket, WIRE_STOPPED, WSTOPSIG(status));
        } else if (child == program) {
            program = 0;
            program_status = status;
        } else {
            wire_send_number(socket, WIRE_ENDED, status);
            close(socket);
            leaders[i] = leaders[--leader_count];
        }
    }
    if (child < 0 && (earlier || kill_at_ms))
        finish();
    if (program != earlier)
        terminate();
}

static void obey_for(struct leader *leader)
{
    AUTO_MESSAGE struct message order = { 0 };
    leader->is_killed =
        message_receive(leader->socket, KIB, &order) < 0 || order.type != WIRE_SIGNAL;
    if (leader->is_killed)
        kill_session(leader->process);
    else
        signal_job(leader->process, (int)message_get_number(&order.reader));
}

/* An order whose descriptors did not arrive fails for the one who gave it, and no one else. */
static void obey(const struct enclosure *enclosure)
{
    AUTO_MESSAGE struct message order = { 0 };
    if (message_receive(control_socket, WIRE_MESSAGE_MAX, &order) < 0)
        finish();
    if (order.type == WIRE_SIGNAL && program)
        signal_job(program, (int)message_get_number(&order.reader));
    else if (order.type == WIRE_TERMINATE)
        terminate();
    else if (order.type == WIRE_FOREGROUND && order.fd_count == 1 && program)
        tcsetpgrp(order.fds[0], program);
    else if (order.type == WIRE_NEW_COMMAND && order.fd_count == 2)
        start_command(*enclosure, &order);
    else
        backend->obey(&order);
}

void init_main(int children)
{
    enum {
        CHILDREN,
        CONTROL,
        LEADERS
    };
    struct enclosure enclosure = build();
    if (enclosure.profile == PROFILE_ENVIRONMENT) {
        close(enclosure.start_socket);
        wire_send_number(control_socket, WIRE_READY, 0);
    } else {
        program = start(&enclosure);
    }
    for (;;) {
        int64_t left_ms = kill_at_ms ? kill_at_ms - clock_monotonic_ms() : -1;
        if (kill_at_ms && left_ms <= 0)
            finish();
        AUTO_FREE struct pollfd *events = memory_zeroed(LEADERS + leader_count, sizeof(*events));
        events[CHILDREN] = (struct pollfd){ children, POLLIN, 0 };
        events[CONTROL] = (struct pollfd){ control_socket, POLLIN, 0 };
        for (size_t i = 0; i < leader_count; i++)
            events[LEADERS + i] =
                (struct pollfd){ leaders[i].is_killed ? -1 : leaders[i].socket, POLLIN, 0 };
        poll(events, LEADERS + leader_count, (int)left_ms);

        for (size_t i = 0; i < leader_count; i++)
            if (events[LEADERS + i].revents)
                obey_for(&leaders[i]);
        struct signalfd_siginfo ignored;
        if (events[CHILDREN].revents && read(children, &ignored, sizeof(ignored)) > 0)
            reap();
        if (events[CONTROL].revents)
            obey(&enclosure);
    }
}
