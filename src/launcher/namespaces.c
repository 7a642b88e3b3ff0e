/* The back end in which the kernel keeps each sandbox apart. The launcher holds every capability in
 * the box's user namespace and none outside it, and each sandbox has a PID namespace. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "launcher/backend.h"
#include "launcher/seccomp/filter.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/confine.h"

static void write_setting(const char *path, const char *value)
{
    AUTO_CLOSE int fd = must(open(path, O_WRONLY | O_CLOEXEC), "cannot open %s", path);
    must(write(fd, value, strlen(value)), "cannot write %s", path);
}

/* The operator keeps their own ids, so files look the same inside and outside. */
static void enter_user_namespace(void)
{
    AUTO_FREE char *user_map = string_format("%u %u 1\n", geteuid(), geteuid());
    AUTO_FREE char *group_map = string_format("%u %u 1\n", getegid(), getegid());
    must(unshare(CLONE_NEWUSER | CLONE_NEWNS), "cannot create a user namespace");
    write_setting("/proc/self/setgroups", "deny");
    write_setting("/proc/self/uid_map", user_map);
    write_setting("/proc/self/gid_map", group_map);
}

/* The signal that ended a child, or the one that it passed on as its status. */
static int wait_for_signal(pid_t child)
{
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
}

/* Ubuntu lets the namespace be made, and then denies every capability in it. Another AppArmor
 * profile may refuse only mount(). A container covers parts of /proc, and so forbids a new one. */
static noreturn void try_namespaces(void)
{
    enter_user_namespace();
    must(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "cannot mount in a user namespace");
    if (must(syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0),
             "cannot create a PID namespace") == 0) {
        mounts_make_proc("/proc");
        wire_send_number(control_socket, WIRE_READY, 0);
    }
    _exit(wait_for_signal(-1));
}

static bool is_switched_off(const char *kind)
{
    AUTO_FREE char *path = string_format("/proc/sys/user/max_%s_namespaces", kind);
    AUTO_BUFFER struct buffer most = buffer_with_limit(KIB);
    return file_read(AT_FDCWD, path, &most) >= 0 && slice_is(buffer_slice(&most), "0\n");
}

/* A shortage passes, and a workload could bring one about. It is no reason for a box that is less
 * tight. */
static bool is_shortage(int cause)
{
    if (cause == ENOSPC)
        return !is_switched_off("user") && !is_switched_off("mnt") && !is_switched_off("pid");
    return cause == EAGAIN || cause == ENOMEM || cause == EMFILE || cause == ENFILE;
}

char *namespaces_find_refusal(void)
{
    int pair[2];
    must(socket_pair(&pair[0], &pair[1]), "cannot open a socket");
    pid_t child = must(fork(), "%s", fork_failure("cannot fork"));
    if (child == 0) {
        close(LAUNCHER_FD);
        control_socket = pair[1];
        try_namespaces();
    }
    close(pair[1]);
    AUTO_CLOSE int ours = pair[0];
    /* Some filters kill a process for such a call. Any other death says nothing of namespaces. */
    if (wait_for_signal(child) == SIGSYS)
        return string_copy("a filter killed the attempt: Bad system call");
    AUTO_MESSAGE struct message answer = { 0 };
    if (message_receive(ours, WIRE_MESSAGE_MAX, &answer) < 0)
        return NULL;
    message_get_number(&answer.reader);
    int cause = (int)message_get_number(&answer.reader);
    if (answer.type == WIRE_READY || is_shortage(cause))
        return NULL;
    return string_format("%s: %s", message_get_string(&answer.reader), strerror(cause));
}

/* With no capability to gain, exec as root grants none. */
static void empty_bounding_set(void)
{
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    if (errno != EINVAL)
        fail(STEP_APPLY, "cannot empty the capability bounding set");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot set no_new_privs");
}

static bool start(const struct run_limits *limits)
{
    enter_user_namespace();
    launcher_tie_to_supervisor();
    bool limits_processes = process_limit_apply(limits->processes);
    mounts_build_stage(limits->tmp_bytes);
    empty_bounding_set();
    return limits_processes;
}

/* The path was canonical when it was decided on. A link there now would lead somewhere else. */
static void enter_directory(const char *path)
{
    AUTO_CLOSE int directory = file_open(AT_FDCWD, path, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    if (directory < 0 || fchdir(directory) < 0)
        fail(STEP_ENVIRONMENT, "cannot enter %s", path);
}

static void build(const struct view *view, int network, const char *directory,
                  struct enclosure *enclosure)
{
    bool shares_host_network = network < 0;
    if (!shares_host_network) {
        must(setns(network, CLONE_NEWNET), "cannot enter the network namespace");
        must(sethostname(BOX_HOST_NAME, strlen(BOX_HOST_NAME)), "cannot set the host name");
    }
    bool runs_commands = profile_runs_commands(view->profile);
    enclosure->uncovered_root = mounts_enter_view(view);
    enclosure->root = must(open("/", O_PATH | O_CLOEXEC), "cannot open the view");
    enclosure->ruleset = landlock_build(view, enclosure->landlock_abi, shares_host_network);
    enclosure->traps = (view->mediates_connect ? FILTER_TRAP_CONNECT : 0) |
                       (view->mediates_paths ? FILTER_TRAP_PATHS : 0) |
                       (view->mediates_terminal ? FILTER_TRAP_OPENS : 0) |
                       (runs_commands ? FILTER_TRAP_SHELL : 0) |
                       (view->profile == PROFILE_ENVIRONMENT ? FILTER_LIST_SOCKETS : 0);
    /* A process with any capability that the workload lacks cannot be traced or rescheduled by it.
     * CAP_LEASE allows nothing in a user namespace. The shell's PID 1 mounts stand-ins. */
    must(confine_capabilities(1U << (runs_commands ? CAP_SYS_ADMIN : CAP_LEASE) |
                              (view->mediates_paths ? 1U << CAP_SYS_PTRACE : 0)),
         "cannot drop capabilities");
    if (directory)
        enter_directory(directory);
}

/* Anywhere else, a target of -1 would be every process of the operator's. */
static int kill_in_namespace(pid_t target, int number)
{
    if (getpid() != 1)
        abort();
    return kill(target, number);
}

static pid_t reap(int *ret_status)
{
    return waitpid(-1, ret_status, WNOHANG | WUNTRACED | __WALL);
}

static pid_t reap_killed(int *ret_status)
{
    return waitpid(-1, ret_status, __WALL);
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

static void obey(struct message *order)
{
    if (order->type == WIRE_COVER && order->fd_count == 1)
        wire_send_number(order->fds[0], WIRE_READY,
                         mounts_cover_with_shim(message_get_string(&order->reader)));
    else if (order->type == WIRE_LET_RUN && order->fd_count == 2)
        wire_send_number(order->fds[0], WIRE_READY, mounts_let_run(order->fds[1]));
    else if (order->type == WIRE_WRITE_MEMORY && order->fd_count == 2)
        wire_send_number(order->fds[0], WIRE_READY, write_memory(&order->reader, order->fds[1]));
}

const struct launcher_backend namespaces_backend = {
    .start = start,
    .sandbox_namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS,
    .network_namespaces = CLONE_NEWNET,
    .make_network = network_make,
    .listen = network_listen,
    .connect = network_connect,
    .build = build,
    .fork = fork,
    .kill = kill_in_namespace,
    .reap = reap,
    .reap_killed = reap_killed,
    .obey = obey,
};
