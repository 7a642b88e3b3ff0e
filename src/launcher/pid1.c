/* Process 1 of a sandbox. It builds the view, starts the program, passes signals on, and reports
 * how the program ended once nothing else is left. It reads nothing from the workload. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "launcher/launcher.h"
#include "launcher/seccomp/filter.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

struct pid1 {
    pid_t program;
    bool has_ended;
    int wait_status;
    int64_t kill_at_ms; /* 0 until something has been told to terminate */
};

/* The path was canonical when it was decided on. A link there now would lead somewhere else. */
static void enter_directory(const char *path)
{
    AUTO_CLOSE int directory = file_open(AT_FDCWD, path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    if (directory < 0 || fchdir(directory) < 0)
        fail(STEP_ENVIRONMENT, "cannot enter %s", path);
}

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
    bool shares_host_network = order.fd_count == 1;
    if (!shares_host_network) {
        must(setns(order.fds[1], CLONE_NEWNET), "cannot enter the network namespace");
        must(sethostname(BOX_HOST_NAME, strlen(BOX_HOST_NAME)), "cannot set the host name");
    }
    bool runs_commands = profile_runs_commands(view.profile);
    enclosure.profile = view.profile;
    enclosure.uncovered_root = mounts_enter_view(&view);
    enclosure.ruleset = landlock_build(&view, enclosure.landlock_abi, shares_host_network);
    enclosure.traps = (view.mediates_connect ? FILTER_TRAP_CONNECT : 0) |
                      (view.mediates_paths ? FILTER_TRAP_PATHS : 0) |
                      (view.mediates_terminal ? FILTER_TRAP_OPENS : 0) |
                      (runs_commands ? FILTER_TRAP_SHELL : 0) |
                      (view.profile == PROFILE_ENVIRONMENT ? FILTER_LIST_SOCKETS : 0);
    /* A process with any capability that the workload lacks cannot be traced or rescheduled by it.
     * CAP_LEASE allows nothing in a user namespace. The shell's PID 1 mounts stand-ins. */
    capabilities_keep_only(1U << (runs_commands ? CAP_SYS_ADMIN : CAP_LEASE) |
                           (view.mediates_paths ? 1U << CAP_SYS_PTRACE : 0));
    if (!runs_commands)
        enter_directory(directory);
    return enclosure;
}

static pid_t start(struct enclosure *enclosure)
{
    pid_t child = must(fork(), "%s", fork_failure("cannot fork"));
    if (child == 0)
        confine_and_run(enclosure);
    fd_close(&enclosure->start_socket);
    fd_close(&enclosure->ruleset);
    fd_close(&enclosure->uncovered_root);
    return child;
}

static noreturn void finish(struct pid1 *self)
{
    int status;
    pid_t child;
    kill(-1, SIGKILL);
    while ((child = waitpid(-1, &status, __WALL)) > 0)
        if (child == self->program && !self->has_ended)
            self->wait_status = status;
    wire_send_number(control_socket, WIRE_ENDED, self->wait_status);
    _exit(0);
}

/* Signals that stop or end a job go to its whole group, as a terminal sends them. The program has a
 * group of its own only just before its exec. */
void program_signal(pid_t program, int number)
{
    if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM || kill(-program, number) < 0)
        kill(program, number);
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
            kill(-1, numbers[i]);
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
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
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

/* If the id changes hands after the check, it goes to another confined process of this sandbox:
 * only PID 1 forks one that is not yet confined. */
static int write_memory(struct message_reader *reader, int pidfd)
{
    pid_t process = (pid_t)message_get_number(reader);
    uintptr_t address = (uintptr_t)message_get_number(reader);
    struct slice bytes = message_get_bytes(reader);
    struct iovec local = { (void *)bytes.ptr, bytes.len }, remote = { (void *)address, bytes.len };
    if (syscall(SYS_pidfd_send_signal, pidfd, 0, NULL, 0) < 0)
        return -ESRCH;
    return process_vm_writev(process, &local, 1, &remote, 1, 0) == (ssize_t)bytes.len ? 0 : -EFAULT;
}

bool obey_mediator_order(struct message *order)
{
    if (order->type == WIRE_COVER && order->fd_count == 1)
        wire_send_number(order->fds[0], WIRE_READY,
                         mounts_cover_with_shim(message_get_string(&order->reader)));
    else if (order->type == WIRE_LET_RUN && order->fd_count == 2)
        wire_send_number(order->fds[0], WIRE_READY, mounts_let_run(order->fds[1]));
    else if (order->type == WIRE_WRITE_MEMORY && order->fd_count == 2)
        wire_send_number(order->fds[0], WIRE_READY, write_memory(&order->reader, order->fds[1]));
    else
        return false;
    return true;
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
        tcsetpgrp(order.fds[0], self->program);
    else if (!obey_mediator_order(&order))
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
