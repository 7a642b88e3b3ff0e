/* box-shim asks the broker to run something, passes signals on, and ends as that did.
 *
 * In the agent's sandbox it is every alias. In the shell's it stands in for a program that has to
 * run elsewhere. It holds nothing that the workload does not: the broker checks all that it says.
 */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"
#include "lib/sys/script.h"
#include "lib/sys/thread.h"
#include "lib/wire/program.h"
#include "lib/wire/shell_call.h"
#include "lib/wire/shim.h"
#include "shim/meter.h"
#include "shim/relay.h"
#include "shim/terminal.h"

static struct terminal terminal = { .outer = -1, .master = -1 };

static const char *typed_path;

static noreturn void give_up(int status, const char *what, int code)
{
    terminal_close(&terminal);
    log_notice("%s: %s", what, strerror(-code));
    _exit(status);
}

static struct strings borrow_strings(char **items)
{
    struct strings list = { .items = items };
    while (items[list.count])
        list.count++;
    return list;
}

/* `box shell` runs an alias outside, where there is no link. */
static bool is_outside(void)
{
    return access(SHIM_SOCKET_LINK, F_OK) < 0;
}

static int connect_from_alias(const char *own_path)
{
    AUTO_FREE char *bin = path_parent(own_path);
    AUTO_FREE char *box_dir = path_parent(bin);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int len = snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SHIM_SOCKET_PATH, box_dir);
    bool is_too_long = (size_t)len >= sizeof(address.sun_path);
    AUTO_CLOSE int dir = is_too_long && is_outside() ? open(box_dir, O_PATH | O_CLOEXEC) : -1;
    if (dir >= 0)
        snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SHIM_SOCKET_PATH,
                 dir);
    else if (is_too_long)
        strcpy(address.sun_path, SHIM_SOCKET_LINK);
    int broker = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (broker < 0 ||
        TEMP_FAILURE_RETRY(connect(broker, (struct sockaddr *)&address, sizeof(address))) < 0)
        give_up(STATUS_BOX_FAILED, "cannot reach the broker", -errno);
    return broker;
}

/* A program also gets what its caller opened for it, as in `git diff --no-index <(a) <(b)`. */
static void add_other_descriptors(struct inheritance *inheritance)
{
    AUTO_DIRECTORY DIR *open_fds = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = directory_next(open_fds));) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd <= INHERITED_FD_NUMBER_MAX &&
            inheritance->fd_count < MESSAGE_FDS_MAX && fcntl((int)fd, F_GETFD) == 0)
            inheritance_add_fd(inheritance, (int)fd, (int)fd);
    }
}

static bool is_interactive_shell(const char *name, char **argv)
{
    if (!text_is_one_of(name, "bash sh zsh"))
        return false;
    for (char **word = argv + 1; *word; word++)
        if ((*word)[0] != '-' || ((*word)[1] != '-' && strchr(*word, 'c')))
            return false;
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static void send_request(int broker, enum shim_message type, const char *own_path, char **argv,
                         struct inheritance *inheritance)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (!directory)
        give_up(STATUS_BOX_FAILED, "cannot find the working directory", -errno);
    AUTO_CLOSE int new_terminal = -1;
    if (type == SHIM_RUN_ALIAS && is_interactive_shell(path_last_name(own_path), argv)) {
        new_terminal = terminal_open(&terminal);
        int failure = errno;
        /* The operator's own terminal must never take its place. */
        if (new_terminal < 0 && is_outside())
            give_up(STATUS_BOX_FAILED, "cannot make a terminal", -failure);
    }
    for (size_t i = 0; i < inheritance->fd_count; i++)
        if (new_terminal >= 0 && isatty(inheritance->fds[i]))
            inheritance->fds[i] = new_terminal;

    struct strings arguments = borrow_strings(argv), environment = borrow_strings(environ);
    AUTO_BUFFER struct buffer body = buffer_with_limit(SHIM_MESSAGE_MAX);
    message_put_string(&body, own_path);
    message_put_string(&body, typed_path);
    message_put_strings(&body, &arguments);
    message_put_strings(&body, &environment);
    message_put_string(&body, directory);
    message_put_number(&body, new_terminal >= 0);
    inheritance_put(&body, inheritance);
    /* A broker that is too busy answers without reading, and its answer says so. */
    int r = message_send(broker, type, &body, inheritance->fds, inheritance->fd_count);
    if (r < 0 && r != -EPIPE)
        give_up(STATUS_BOX_FAILED, "cannot reach the broker", r);
}

static void raise_unblocked(int number)
{
    sigset_t only = SIGNAL_SET(number), before;
    sigprocmask(SIG_UNBLOCK, &only, &before);
    raise(number);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void forward_signal(int broker, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH && terminal.master >= 0) {
        terminal_copy_size(&terminal);
    } else if (info.ssi_signo == SIGTSTP) {
        /* The command's process group is orphaned, so the kernel would discard a SIGTSTP. */
        relay_send_signal(broker, SIGSTOP);
        raise_unblocked(SIGTSTP);
        relay_send_signal(broker, SIGCONT);
    } else {
        relay_send_signal(broker, (int)info.ssi_signo);
    }
}

static void wait_for_answer(int broker, int signals, struct message *answer)
{
    for (;;) {
        struct pollfd events[] = { { broker, POLLIN, 0 },
                                   { signals, POLLIN, 0 },
                                   { terminal.master, POLLIN, 0 },
                                   { terminal.master < 0 ? -1 : terminal.outer, POLLIN, 0 } };
        poll(events, ARRAY_LEN(events), -1);
        if (events[0].revents)
            break;
        if (events[1].revents)
            forward_signal(broker, signals);
        if (events[2].revents)
            terminal_copy_output(&terminal);
        if (events[3].revents)
            terminal_copy_input(&terminal);
    }
    int r = message_receive(broker, SHIM_MESSAGE_MAX, answer);
    if (r < 0)
        give_up(STATUS_BOX_FAILED, "lost the broker", r);
    terminal_close(&terminal);
}

static void relay_until_answer(int broker, int signals, struct message *answer,
                               const sigset_t *inherited_mask)
{
    int r = answer->fd_count == 1 ? relay_start(take_fd(&answer->fds[0])) : -EMFILE;
    if (r < 0)
        give_up(STATUS_BOX_FAILED, "cannot relay the MCP server's messages", r);
    wait_for_answer(broker, signals, answer);
    /* There is no server left to pass a signal to, and the client may never read the rest. */
    sigprocmask(SIG_SETMASK, inherited_mask, NULL);
    relay_finish();
}

static void meter_until_answer(int broker, int signals, struct message *answer,
                               const char *own_path, char **argv, struct inheritance *inheritance)
{
    struct shell_limits limits = { 0 };
    if (answer->reader.rest.len == sizeof(limits))
        memcpy(&limits, answer->reader.rest.ptr, sizeof(limits));
    for (size_t i = 0; i < inheritance->fd_count; i++)
        inheritance->fds[i] = inheritance->fd_numbers[i];
    int r = meter_start(&limits, argv, broker, inheritance);
    if (r < 0)
        give_up(STATUS_BOX_FAILED, "cannot apply `[limits.shell]`", r);
    send_request(broker, SHIM_RUN_ALIAS, own_path, argv, inheritance);
    wait_for_answer(broker, signals, answer);
    meter_finish();
}

static noreturn void end_like(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        _exit(WEXITSTATUS(wait_status));
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(wait_status), SIG_DFL);
    raise_unblocked(WTERMSIG(wait_status));
    _exit(128 + WTERMSIG(wait_status));
}

/* Does what the kernel does with a `#!` line. Reading it here makes it a decision like any other.
 */
static noreturn void interpret(const char *own_path, char **argv)
{
    struct script_line line;
    AUTO_CLOSE int script = open(own_path, O_RDONLY | O_CLOEXEC);
    if (script < 0 || !script_read_line(script, &line))
        give_up(STATUS_REFUSED, typed_path, script < 0 ? -errno : -ENOEXEC);
    struct strings words = { 0 }, arguments = borrow_strings(argv);
    script_add_words(&line, typed_path, &arguments, &words);
    execv(line.interpreter, words.items);
    /* The broker has printed the decision. */
    if (errno == EPERM)
        _exit(STATUS_REFUSED);
    give_up(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_REFUSED, line.interpreter, -errno);
}

/* Box answers an open with the covered file, and only an exec by path meets the stand-in. */
static noreturn void run_beneath(const char *own_path, char **argv)
{
    int program = open(own_path, O_RDONLY | O_CLOEXEC);
    if (program >= 0)
        fexecve(program, argv, environ);
    if (errno == EPERM)
        _exit(STATUS_REFUSED);
    give_up(STATUS_REFUSED, own_path, -errno);
}

/* Where no mount puts the shim in a program's place, the kernel knows only of the shim's own path.
 */
static const char *find_own_path(void)
{
    static struct meant_exec meant;
    typed_path = meant.typed_path;
    if (prctl(SHELL_CALL_OPTION, SHELL_CALL_MEANT_EXEC, &meant, 0, 0) == 0)
        return meant.path;
    typed_path = (const char *)getauxval(AT_EXECFN);
    return readlink("/proc/self/exe", meant.path, sizeof(meant.path) - 1) < 0 ? NULL : meant.path;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct inheritance inheritance = inheritance_of_self();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            inheritance_add_fd(&inheritance, fd, fd);

    sigset_t inherited_mask, forwarded = SIGNAL_SET(SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1,
                                                    SIGUSR2, SIGALRM, SIGTSTP, SIGWINCH, SIGCONT);
    sigprocmask(SIG_BLOCK, &forwarded, &inherited_mask);
    int signals = signalfd(-1, &forwarded, SFD_CLOEXEC);

    const char *own_path = signals < 0 ? NULL : find_own_path();
    if (!own_path)
        give_up(STATUS_BOX_FAILED, "cannot start", -errno);

    /* Outside the shell's sandbox the kernel answers this itself, with EINVAL. */
    int broker = prctl(SHELL_CALL_OPTION, SHELL_CALL_CONNECT, 0, 0, 0);
    bool is_stand_in = broker >= 0;
    if (!is_stand_in && errno != EINVAL)
        give_up(STATUS_BOX_FAILED, "cannot reach the broker", -errno);
    add_other_descriptors(&inheritance);
    if (!is_stand_in)
        broker = connect_from_alias(own_path);
    send_request(broker, is_stand_in ? SHIM_RUN_STAND_IN : SHIM_RUN_ALIAS, own_path, argv,
                 &inheritance);

    struct message answer = { 0 };
    wait_for_answer(broker, signals, &answer);
    if (answer.type == SHIM_METER)
        meter_until_answer(broker, signals, &answer, own_path, argv, &inheritance);
    if (answer.type == SHIM_RELAY)
        relay_until_answer(broker, signals, &answer, &inherited_mask);
    int status = (int)message_get_number(&answer.reader);
    if (answer.type == SHIM_ENDED)
        end_like(status);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
    if (answer.type == SHIM_INTERPRET)
        interpret(own_path, argv);
    if (answer.type == SHIM_RUN_BENEATH)
        run_beneath(own_path, argv);
    fprintf(stderr, "%s\n", message_get_string(&answer.reader));
    return status;
}
