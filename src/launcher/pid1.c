/* A sandbox's PID 1, or the keeper in its place. It builds the view, starts the program, passes
 * signals on, and reports how the program ended once nothing else is left. It reads nothing from
 * the workload. */
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "launcher/backend.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

struct pid1 {
    pid_t program;
    bool has_ended;
    int wait_status;
    int64_t kill_at_ms; /* 0 until something has been told to terminate */
};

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

static noreturn void finish(struct pid1 *self)
{
    int status;
    pid_t child;
    backend->kill(-1, SIGKILL);
    while ((child = backend->reap_killed(&status)) > 0)
        if (child == self->program && !self->has_ended)
            self->wait_status = status;
    wire_send_number(control_socket, WIRE_ENDED, self->wait_status);
    _exit(0);
}

/* Signals that stop or end a job go to its whole group, as a terminal sends them. The program has a
 * group of its own only just before its exec. */
void program_signal(pid_t program, int number)
{
    if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM ||
        backend->kill(-program, number) < 0)
        backend->kill(program, number);
}

/* A program can stop faster than Box listens, and orders must still be taken. */
void program_report_stop(int socket, int wait_status)
{
    if (poll(&(struct pollfd){ socket, POLLOUT, 0 }, 1, 0) > 0)
        wire_send_number(socket, WIRE_STOPPED, WSTOPSIG(wait_status));
}

/* A stopped process handles SIGTERM only once it continues. */
static void terminate(struct pid1 *self)
{
    static const int numbers[] = { SIGTERM, SIGCONT };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        if (self->has_ended)
            backend->kill(-1, numbers[i]);
        else
            program_signal(self->program, numbers[i]);
    }
    if (self->kill_at_ms == 0)
        self->kill_at_ms = clock_monotonic_ms() + SANDBOX_GRACE_MS;
}

static void reap(struct pid1 *self)
{
    int status;
    pid_t child;
    bool had_ended = self->has_ended;
    while ((child = backend->reap(&status)) > 0) {
        if (child != self->program || self->has_ended)
            continue;
        if (WIFSTOPPED(status)) {
            program_report_stop(control_socket, status);
            continue;
        }
        self->has_ended = true;
        self->wait_status = status;
    }
    if (child < 0)
        finish(self);
    if (self->has_ended && !had_ended)
        terminate(self);
}

static void obey(struct pid1 *self)
{
    AUTO_MESSAGE struct message order = { 0 };
    if (message_receive(control_socket, WIRE_MESSAGE_MAX, &order) < 0)
        finish(self);
    if (order.type == WIRE_SIGNAL)
        program_signal(self->program, (int)message_get_number(&order.reader));
    else if (order.type == WIRE_TERMINATE)
        terminate(self);
    else if (order.type == WIRE_FOREGROUND && order.fd_count == 1)
        tcsetpgrp(order.fds[0], self->has_ended ? 0 : self->program); /* its id may be reused */
    else if (!backend->obey(&order))
        finish(self);
}

void init_main(int children)
{
    struct enclosure enclosure = build();
    if (enclosure.profile == PROFILE_ENVIRONMENT)
        environment_main(&enclosure, children);
    struct pid1 self = { .program = start(&enclosure) };
    for (;;) {
        int64_t left_ms = self.kill_at_ms ? self.kill_at_ms - clock_monotonic_ms() : -1;
        if (self.kill_at_ms && left_ms <= 0)
            finish(&self);
        struct pollfd events[] = { { children, POLLIN, 0 }, { control_socket, POLLIN, 0 } };
        struct signalfd_siginfo ignored;
        poll(events, ARRAY_LEN(events), (int)left_ms);
        if (events[0].revents && read(children, &ignored, sizeof(ignored)) > 0)
            reap(&self);
        if (events[1].revents)
            obey(&self);
    }
}
