#include "cli/first_process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/verb.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "supervisor/peers/setup.h"
#include "supervisor/run/self.h"

/* With a process group of its own, the child gets no signal both directly and from its parent. */
static void start_own_job(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    bool is_in_foreground = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    if (setpgid(0, 0) == 0 && is_in_foreground)
        tcsetpgrp(terminal, getpid());
}

static void reap(pid_t box)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (child != box)
            continue;
        if (!WIFSTOPPED(status))
            _exit(sandbox_exit_status(status));
        /* After Ctrl-Z, there is no shell to say `fg` in. */
        if (WSTOPSIG(status) == SIGTSTP)
            kill(box, SIGCONT);
    }
}

static noreturn void stand_by(pid_t box, const sigset_t *signals)
{
    /* The variables hold the secrets, which only the gateway is to keep. */
    struct strings names = { 0 };
    for (char **entry = environ; *entry; entry++)
        strings_add_owned(&names, string_copy_n(*entry, strcspn(*entry, "=")));
    /* Last first: a wiped value ends the search through the sanitizer's copy. */
    for (size_t i = names.count; i-- > 0;)
        setup_wipe_variable(names.items[i]);
    strings_done(&names);
    struct error err = { 0 };
    if (self_drop_capabilities(&err) < 0) {
        log_error(&err);
        _exit(EXIT_REFUSED);
    }
    for (;;) {
        int number = sigwaitinfo(signals, NULL);
        if (number == SIGCHLD)
            reap(box);
        else if (number > 0)
            kill(box, number);
    }
}

int first_process_step_aside(struct error *err)
{
    if (getpid() != 1)
        return 0;
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited);
    /* Were it ignored, the child's status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    pid_t box = fork();
    if (box < 0)
        return error_system(err, -errno, "cannot start a process");
    if (box > 0)
        stand_by(box, &all);
    start_own_job();
    sigprocmask(SIG_SETMASK, &inherited, NULL);
    return 0;
}
