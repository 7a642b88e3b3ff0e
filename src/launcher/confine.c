/* The last steps of a sandbox's first process, from the fork to the exec of its program. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "launcher/launcher.h"
#include "launcher/seccomp/filter.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/sys/confine.h"
#include "lib/wire/shim.h"

static int move_above(int fd, int lowest)
{
    return must(fcntl(fd, F_DUPFD_CLOEXEC, lowest), "cannot move a descriptor");
}

/* Leaves exactly the inherited descriptors open across the exec. */
static void arrange_descriptors(const struct inheritance *inheritance)
{
    int moved[MESSAGE_FDS_MAX], lowest = STDERR_FILENO + 1;
    for (size_t i = 0; i < inheritance->fd_count; i++)
        if (inheritance->fd_numbers[i] >= lowest)
            lowest = inheritance->fd_numbers[i] + 1;
    control_socket = move_above(control_socket, lowest);
    for (size_t i = 0; i < inheritance->fd_count; i++)
        moved[i] = move_above(inheritance->fds[i], lowest);
    must(close_range(0, ~0U, CLOSE_RANGE_CLOEXEC), "cannot close descriptors");
    for (size_t i = 0; i < inheritance->fd_count; i++)
        must(dup2(moved[i], inheritance->fd_numbers[i]), "cannot pass on a descriptor");
}

/* Runs with SIGTTOU blocked, so that a background group may take the terminal. */
static void enter_session(const struct program *program)
{
    int terminal = inheritance_find_fd(&program->inheritance, STDIN_FILENO);
    if (program->session == SESSION_OWN || program->session == SESSION_TERMINAL)
        must(setsid(), "cannot start a session");
    else
        must(setpgid(0, 0), "cannot start a process group");
    if (program->session == SESSION_TERMINAL)
        must(ioctl(terminal, TIOCSCTTY, 0), "cannot take the terminal");
    if (program->session == SESSION_FOREGROUND)
        must(tcsetpgrp(terminal, getpid()), "cannot take the terminal");
}

static void reset_signals(uint64_t ignored)
{
    for (int number = 1; number < SIGSYS; number++)
        signal(number, ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Installs the filter and gives the supervisor what its mediator needs. */
static void install_filter(const struct enclosure *enclosure)
{
    /* A signal must not restart a call that the mediator has begun to perform. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    /* Only mounts let the kernel answer for the view. */
    bool frees_metadata =
        (enclosure->untrapped & UNTRAPPED_METADATA) && !(enclosure->traps & FILTER_TRACED);
    struct sock_fprog filter =
        filter_program(enclosure->traps | (frees_metadata ? FILTER_FREE_METADATA : 0) |
                       (enclosure->untrapped & UNTRAPPED_EXITS ? FILTER_FREE_EXITS : 0));
    int listener = must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter),
                        "cannot install the seccomp filter");
    pid_t parent = getppid();
    int fds[] = { enclosure->root, listener, enclosure->uncovered_root };
    must(message_send(control_socket, WIRE_CONFINED, MESSAGE_NUMBERS(parent), fds,
                      fds[2] < 0 ? 2 : 3),
         "cannot hand the sandbox over");
    close(listener);
}

static void apply_landlock(const struct enclosure *enclosure, const struct inheritance *inheritance)
{
    /* Where paths are mediated, the mediator judges each reopening. */
    if (!(enclosure->traps & FILTER_TRAP_PATHS))
        for (size_t i = 0; i < inheritance->fd_count; i++)
            landlock_allow_reopening(enclosure->ruleset, enclosure->landlock_abi,
                                     inheritance->fds[i]);
    must(syscall(SYS_landlock_restrict_self, enclosure->ruleset, 0), "cannot apply Landlock");
}

/* Runs the program as a shell would, so a bare name is looked for on PATH. */
static noreturn void run_command(const struct program *program)
{
    struct strings directories = { 0 };
    bool is_bare = !strchr(program->path, '/');
    strings_split(&directories, is_bare ? strings_lookup(program->environment, "PATH") ?: "" : "",
                  ':');
    /* A caller of /bin/sh need not have it on PATH. */
    if (is_bare)
        strings_split(&directories, "/usr/bin:/bin", ':');
    int cause = ENOENT;
    for (size_t i = 0; i < directories.count; i++) {
        const char *directory = directories.items[i];
        AUTO_FREE char *path =
            *directory ? path_join(directory, program->path) : string_copy(program->path);
        execve(path, program->argv->items, program->environment->items);
        /* The broker has printed the decision. */
        if (errno == EPERM)
            _exit(STATUS_REFUSED);
        cause = errno == ENOENT || errno == ENOTDIR ? cause : errno;
    }
    dprintf(STDERR_FILENO, "strands-shell: %s: %s\n", program->path,
            cause == ENOENT ? "command not found" : strerror(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_REFUSED);
}

void confine_and_run(const struct enclosure *enclosure)
{
    must(confine_capabilities(0), "cannot drop capabilities");
    /* Init closed its memory. The mediator must read this process's, which holds no secret. */
    must(prctl(PR_SET_DUMPABLE, 1), "cannot open the process to the mediator");
    /* The kernel takes long to compile a filter, so that is done before the program is known. */
    install_filter(enclosure);

    struct message order = { 0 };
    struct strings argv = { 0 }, environment = { 0 };
    struct program program;
    if (message_receive(enclosure->start_socket, WIRE_MESSAGE_MAX, &order) < 0)
        _exit(125);
    errno = EPROTO;
    if (!wire_get_program(&order, &program, &argv, &environment))
        fail(STEP_READ, "the program is malformed");

    apply_landlock(enclosure, &program.inheritance);
    enter_session(&program);
    umask(program.inheritance.umask);
    arrange_descriptors(&program.inheritance);
    /* An alias can claim any directory, so entering it is decided like any other `cd`. */
    if ((enclosure->traps & FILTER_TRAP_SHELL) && chdir(program.directory) < 0)
        fail(STEP_ENVIRONMENT, "cannot enter %s", program.directory);
    reset_signals(program.inheritance.ignored_signals);
    if (enclosure->profile == PROFILE_ENVIRONMENT)
        run_command(&program);
    execve(program.path, argv.items, environment.items);
    fail(STEP_EXEC, "%s", program.path);
}
