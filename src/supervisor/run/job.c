#include "supervisor/run/job.h"

#include <fcntl.h>
#include <sys/signalfd.h>

#include "lib/base/file.h"
#include "lib/sys/thread.h"
#include "supervisor/commands/suspension.h"

int job_init(struct job *job, struct error *err)
{
    *job = (struct job){ .terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NONBLOCK) };
    sigemptyset(&job->terminating);
    sigset_t blocked =
        SIGNAL_SET(SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH, SIGCONT);
    struct sigaction hang_up;
    /* What nohup has ignored stays ignored; a blocked signal would be queued all the same. */
    if (sigaction(SIGHUP, NULL, &hang_up) < 0 || hang_up.sa_handler != SIG_IGN)
        sigaddset(&blocked, SIGHUP);
    job->signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
    if (job->signals < 0)
        return error_system(err, -errno, "cannot watch for signals");
    /* While the agent has the terminal, Box still has to write to it and take it back. */
    sigaddset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    return 0;
}

static bool is_in_foreground(int terminal)
{
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
}

enum session_kind job_choose_session(struct job *job)
{
    job->wants_terminal = tcgetpgrp(STDIN_FILENO) >= 0;
    job->agent_has_terminal = is_in_foreground(STDIN_FILENO);
    return job->agent_has_terminal ? SESSION_FOREGROUND : SESSION_BACKGROUND;
}

static void take_terminal_back(struct job *job)
{
    if (job->agent_has_terminal)
        tcsetpgrp(job->terminal, getpgrp());
    job->agent_has_terminal = false;
}

static void resume(struct job *job, struct sandbox *agent)
{
    if (job->wants_terminal && is_in_foreground(job->terminal)) {
        sandbox_give_terminal(agent, job->terminal);
        job->agent_has_terminal = true;
    }
    sandbox_signal(agent, SIGCONT);
}

void job_handle_signal(struct job *job, struct sandbox *agent)
{
    struct signalfd_siginfo info;
    if (read(job->signals, &info, sizeof(info)) != sizeof(info))
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGTERM || number == SIGHUP) {
        sandbox_terminate(agent);
        sigaddset(&job->terminating, number);
        pthread_sigmask(SIG_UNBLOCK, &job->terminating, NULL);
    } else if (number == SIGCONT) {
        resume(job, agent);
    } else {
        sandbox_signal(agent, number);
    }
}

/* Returns once Box continues, which is at once if its process group is orphaned. */
static void stop_own_job(bool with_whole_group)
{
    sigset_t stop = SIGNAL_SET(SIGTSTP);
    kill(with_whole_group ? 0 : getpid(), SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

void job_handle_stop(struct job *job, struct sandbox *agent, int stop_signal)
{
    /* With no terminal there is no job control, and whoever stopped the agent will continue it. */
    if (job->terminal < 0 || (stop_signal == SIGSTOP && !job->agent_has_terminal))
        return;
    bool needs_terminal = stop_signal == SIGTTIN || stop_signal == SIGTTOU;
    job->wants_terminal |= needs_terminal;
    if (!needs_terminal || !is_in_foreground(job->terminal)) {
        /* The terminal's Ctrl-Z reached the agent alone, and the rest of a pipeline must stop too.
         */
        bool had_terminal = job->agent_has_terminal;
        suspension_stop_all();
        take_terminal_back(job);
        stop_own_job(had_terminal);
        suspension_continue_all();
    }
    if (!needs_terminal || is_in_foreground(job->terminal))
        resume(job, agent);
}

void job_done(struct job *job)
{
    take_terminal_back(job);
    fd_close(&job->terminal);
    fd_close(&job->signals);
}
