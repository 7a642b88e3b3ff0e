#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "launcher/seccomp/filter.h"
#include "launcher/traced/traced.h"
#include "lib/base/file.h"
#include "lib/sys/confine.h"
#include "lib/wire/loopback.h"

/* The mediator knows its callers by their numbers in /proc. */
static void check_proc(void)
{
    char own[16] = "";
    must(readlink("/proc/self", own, sizeof(own) - 1), "cannot find this process in /proc");
    errno = ESRCH;
    if (strtol(own, NULL, 10) != getpid())
        fail(STEP_APPLY, "/proc belongs to another PID namespace");
}

static void check_tracing(void)
{
    pid_t parent = getpid(), child = must(fork(), "cannot fork");
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }
    char byte;
    struct iovec place = { &byte, 1 };
    must(trace(PTRACE_SEIZE, child, 0, 0), "cannot trace a process");
    must(process_vm_readv(child, &place, 1, &place, 1, 0), "cannot use process_vm_readv");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static bool start(const struct run_limits *limits)
{
    /* Only a root with capabilities can do this. With no_new_privs, no exec gives any back. */
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    must(confine_capabilities(0), "cannot drop capabilities");
    check_proc();
    check_tracing();
    launcher_tie_to_supervisor();
    keeper_limit_processes(limits->processes);

    AUTO_MESSAGE struct message order = { 0 };
    if (message_receive(LAUNCHER_FD, PATH_MAX, &order) < 0 || order.type != WIRE_STAGE)
        _exit(0);
    stage_open(message_get_string(&order.reader));
    return true;
}

static void build(const struct view *view, int network, const char *directory,
                  struct enclosure *enclosure)
{
    /* Under Yama, the mediator can look only into its descendants, so orphans must stay such. */
    must(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt the sandbox's orphans");
    /* A first process starts in this group, so no other process of Box's may be in it. */
    must(setpgid(0, 0), "cannot start a process group");
    AUTO(layout_done) struct view_layout layout = { 0 };
    enclosure->root = stage_lay_out(view, &layout);
    enclosure->uncovered_root = -1;
    enclosure->ruleset = landlock_build_for_exec(&layout, enclosure->landlock_abi);
    enclosure->traps = FILTER_TRACED_SET | (network >= 0 ? FILTER_DISGUISE : 0) |
                       (profile_runs_commands(view->profile) ? FILTER_TRAP_SHELL : 0);
    const char *path = directory ?: "/";
    AUTO_CLOSE int fd = layout_open(&layout, view_find(view, path), path, O_PATH);
    errno = fd < 0 ? -fd : 0;
    if (fd < 0 || fchdir(fd) < 0)
        fail(STEP_ENVIRONMENT, "cannot enter %s", path);
    landlock_scope_signals(enclosure->landlock_abi);
}

static int new_socket(void)
{
    return must(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), "cannot open a socket");
}

/* A network is a directory (lib/wire/loopback.h). */
static int listen_on_port(int network, uint16_t port)
{
    int listener = new_socket();
    errno = -loopback_bind(network, listener, loopback_address_of(AF_INET, port));
    must(-errno, "cannot make a socket in box_dir for port %u", port);
    must(listen(listener, SOMAXCONN), "cannot listen on port %u", port);
    return listener;
}

static int connect_to_port(int network, sa_family_t family, uint16_t port)
{
    int fd = new_socket();
    return loopback_connect(network, fd, family, port) < 0 ? -1 : fd;
}

const struct launcher_backend traced_backend = {
    .start = start,
    .stop = scratch_clear,
    .make_network = stage_make_network,
    .listen = listen_on_port,
    .connect = connect_to_port,
    .build = build,
    .fork = keeper_fork,
    .kill = targets_kill,
    .reap = keeper_reap,
    .reap_killed = keeper_reap_killed,
    .obey = keeper_obey,
};
