/* box-launcher makes the box's sandboxes.
 *
 * It has no secrets and takes orders from the supervisor alone. It stays in the host's network
 * namespace, which sandboxes with native egress share, and forks once for each network, sandbox or
 * connection into one. */
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launcher/backend.h"
#include "lib/base/error.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/thread.h"

int control_socket = LAUNCHER_FD;
const struct launcher_backend *backend;
static struct run_limits limits;

void report_failure(int socket, enum setup_step step, const char *what, int cause)
{
    AUTO_BUFFER struct buffer body = buffer_with_limit(2 * (size_t)ERROR_TEXT_MAX);
    message_put_number(&body, step);
    message_put_number(&body, cause);
    message_put_string(&body, what);
    /* If this cannot be sent, the supervisor sees the socket close instead. */
    int ignored = message_send(socket, WIRE_FAILED, &body, NULL, 0);
    (void)ignored;
}

void fail(enum setup_step step, const char *format, ...)
{
    int cause = errno;
    char what[ERROR_TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    report_failure(control_socket, step, what, cause);
    /* The shell's filter traps exit_group, and there may be no mediator yet to answer. */
    for (;;)
        syscall(SYS_exit, 125);
}

const char *fork_failure(const char *otherwise)
{
    static char text[128];
    if (errno != EAGAIN)
        return otherwise;
    snprintf(text, sizeof(text),
             "too many processes, for the box's limit of %lld or one of the machine's",
             (long long)limits.processes);
    return text;
}

/* Each PID 1 inherits this, and reads its own signals from it (signalfd(2)). With SIGTTOU blocked,
 * it can hand the terminal over from the background. */
static int watch_children(void)
{
    sigset_t blocked = SIGNAL_SET(SIGCHLD);
    int children = must(signalfd(-1, &blocked, SFD_CLOEXEC), "cannot watch for children");
    sigaddset(&blocked, SIGTTOU);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    return children;
}

/* Had the supervisor died before this, its socket is closed, which dismisses the launcher. */
void launcher_tie_to_supervisor(void)
{
    must(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie the launcher to Box");
    must(prctl(PR_SET_DUMPABLE, 0), "cannot close the launcher's memory");
}

static void serve(struct message *order, int children)
{
    bool is_sandbox = order->type == WIRE_NEW_SANDBOX;
    unsigned long namespaces = is_sandbox                        ? backend->sandbox_namespaces
                               : order->type == WIRE_NEW_NETWORK ? backend->network_namespaces
                                                                 : 0;
    long child = syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0);
    if (child < 0)
        report_failure(order->fds[0], STEP_APPLY, fork_failure("cannot create namespaces"), errno);
    if (child > 0 && is_sandbox)
        scratch_assign((pid_t)child);
    if (child != 0)
        return;

    close(LAUNCHER_FD);
    control_socket = order->fds[0];
    must(prctl(PR_SET_PDEATHSIG, SIGKILL), "cannot tie the sandbox to the launcher");
    if (is_sandbox)
        init_main(children);
    if (order->type == WIRE_CONNECT)
        network_connect_main(&order->reader);
    network_main(&order->reader);
}

static void reap(int children)
{
    struct signalfd_siginfo ignored;
    if (read(children, &ignored, sizeof(ignored)) > 0)
        for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;)
            scratch_release(child);
}

static void serve_until_dismissed(void)
{
    int children = watch_children();
    for (;;) {
        struct pollfd events[] = { { children, POLLIN, 0 }, { LAUNCHER_FD, POLLIN, 0 } };
        poll(events, ARRAY_LEN(events), -1);
        if (events[0].revents)
            reap(children);
        if (!events[1].revents)
            continue;
        AUTO_MESSAGE struct message order = { 0 };
        if (message_receive(LAUNCHER_FD, KIB, &order) < 0 || order.fd_count != 1)
            return;
        serve(&order, children);
    }
}

static bool choose_backend(const char *asked)
{
    AUTO_FREE char *refusal = text_equal(asked, BACKEND_AUTO) ? namespaces_find_refusal() : NULL;
    bool is_traced = refusal || text_equal(asked, BACKEND_TRACED);
    backend = is_traced ? &traced_backend : &namespaces_backend;
    AUTO_BUFFER struct buffer body = buffer_with_limit(2 * (size_t)ERROR_TEXT_MAX);
    message_put_number(&body, is_traced);
    message_put_string(&body, refusal ?: "");
    return message_send(LAUNCHER_FD, WIRE_READY, &body, NULL, 0) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    limits = (struct run_limits){ strtoll(argv[1], NULL, 10), strtoll(argv[2], NULL, 10) };
    umask(0);
    if (!choose_backend(argv[3]))
        return 1;
    bool limits_processes = backend->start(&limits);
    if (wire_send_number(LAUNCHER_FD, WIRE_READY, limits_processes) < 0)
        return 1;

    serve_until_dismissed();
    while (wait(NULL) > 0)
        continue;
    if (backend->stop)
        backend->stop();
    return 0;
}
