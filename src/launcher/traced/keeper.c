/* Follows every thread of one sandbox. It never waits for any one of them. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "launcher/traced/registers.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/sys/directory.h"

enum {
    TRACE_OPTIONS = PTRACE_O_EXITKILL | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                    PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESECCOMP |
                    PTRACE_O_TRACESYSGOOD,
    EVENTS_PER_TURN = 32, /* then orders have theirs */
    FACTS_MAX = 128,      /* in an auxiliary vector; the kernel gives about 25 */
};

/* What the mediator has judged. The kernel looks the path up again, and may find another file. */
struct expected_exec {
    dev_t device;
    ino_t inode;
    char loader[]; /* canonical on the host, or empty */
};

struct tracee *tracees;
size_t tracee_count;
static size_t calls_in_flight;

static _Atomic int64_t *room; /* for more threads; all keepers share it */
static pid_t *zombies;        /* reaped here, and not yet by their parents */
static size_t zombie_count;

void keeper_limit_processes(int64_t most)
{
    room = mmap(NULL, sizeof(*room), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(room == MAP_FAILED ? -1 : 0, "cannot count processes");
    *room = most - 1; /* as with namespaces, where a PID 1 counts */
}

/* Nothing tells the keeper when a parent reaps, and until then the child takes one of the machine's
 * ids. `reaped` may be 0. */
static void count_zombies(pid_t reaped)
{
    if (reaped > 0) {
        --*room;
        *ARRAY_APPEND(zombies, zombie_count) = reaped;
    }
    for (size_t i = zombie_count; i-- > 0;) {
        if (getpgid(zombies[i]) < 0) {
            ++*room;
            zombies[i] = zombies[--zombie_count];
        }
    }
}

bool keeper_has_room(void)
{
    count_zombies(0);
    return *room > 0;
}

static struct tracee *find(pid_t id)
{
    for (size_t i = tracee_count; i-- > 0;)
        if (tracees[i].id == id)
            return &tracees[i];
    return NULL;
}

static struct tracee *find_or_add(pid_t id)
{
    struct tracee *tracee = find(id);
    if (!tracee) {
        --*room;
        tracee = ARRAY_APPEND(tracees, tracee_count);
        *tracee = (struct tracee){ .id = id };
    }
    return tracee;
}

static void end_call(struct tracee *tracee)
{
    calls_in_flight -= tracee->is_in_call;
    tracee->is_in_call = false;
}

static void forget(pid_t id)
{
    struct tracee *tracee = find(id);
    if (!tracee)
        return;
    ++*room;
    end_call(tracee);
    errand_end(tracee);
    free(tracee->expected);
    *tracee = tracees[--tracee_count];
}

/* The child must be open to be seized, and does nothing until it has been. */
pid_t keeper_fork(void)
{
    int gate[2];
    errno = EAGAIN;
    if (!keeper_has_room() || pipe2(gate, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int entrance = gate[0], opener = gate[1];
    prctl(PR_SET_DUMPABLE, 1);
    pid_t child = fork();
    if (child == 0) {
        fd_close(&opener);
        if (read(entrance, &(char){ 0 }, 1) != 1)
            _exit(125);
        /* Whoever waits on an errand's socket must see it close. */
        for (size_t i = 0; i < tracee_count; i++)
            errand_end(&tracees[i]);
        return 0;
    }
    prctl(PR_SET_DUMPABLE, 0);
    if (child < 0 || trace(PTRACE_SEIZE, child, 0, TRACE_OPTIONS) < 0 || write(opener, "", 1) < 0)
        return -1;
    find_or_add(child);
    return child;
}

static bool read_name(int dir, const char *name, char text[PATH_MAX])
{
    ssize_t len = readlinkat(dir, name, text, PATH_MAX - 1);
    text[len < 0 ? 0 : len] = '\0';
    return len > 0;
}

/* Landlock lets the kernel map any file that lies beneath a tree in which programs run. */
static bool maps_only(int process, const char *loader)
{
    char program[PATH_MAX], mapped[PATH_MAX];
    bool is_known = read_name(process, "exe", program);
    AUTO_DIRECTORY DIR *maps =
        directory_of_fd(openat(process, "map_files", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    for (const struct dirent *entry; is_known && (entry = directory_next(maps));)
        is_known = read_name(dirfd(maps), entry->d_name, mapped) &&
                   (text_equal(mapped, program) || text_equal(mapped, loader));
    return maps && is_known && errno == 0;
}

/* binfmt_misc can hand an interpreter the file that named it, open for reading. */
static bool was_given_no_file(int process)
{
    Elf64_auxv_t facts[FACTS_MAX];
    AUTO_CLOSE int fd = openat(process, "auxv", O_RDONLY | O_CLOEXEC);
    ssize_t count = read(fd, facts, sizeof(facts)) / (ssize_t)sizeof(*facts);
    for (ssize_t i = 0; i < count && facts[i].a_type != AT_EXECFD; i++)
        if (facts[i].a_type == AT_NULL)
            return true;
    return false;
}

static bool runs_what_was_judged(pid_t id, const struct expected_exec *expected)
{
    AUTO_FREE char *path = string_format("/proc/%d", id);
    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    struct stat program;
    return expected && fstatat(process, "exe", &program, 0) == 0 &&
           program.st_dev == expected->device && program.st_ino == expected->inode &&
           maps_only(process, expected->loader) && was_given_no_file(process);
}

/* The new program has yet to run. Its thread has taken the id of its process's first one. Its
 * memory may hold a file that must not be read, which is why no process may look into another. */
static void note_exec(pid_t id)
{
    unsigned long former = (unsigned long)id;
    trace(PTRACE_GETEVENTMSG, id, 0, (uintptr_t)&former);
    if ((pid_t)former != id) {
        forget(id);
        find_or_add((pid_t)former)->id = id;
    }
    struct tracee *tracee = find_or_add(id);
    AUTO_FREE struct expected_exec *expected = take_ptr(&tracee->expected);
    errand_end(tracee);
    privacy_set(id, false);
    if (runs_what_was_judged(id, expected))
        trace(PTRACE_CONT, id, 0, 0);
    else
        kill(id, SIGKILL);
}

static void check_call(struct tracee *tracee)
{
    struct __ptrace_syscall_info call = trace_call_info(tracee->id);
    long result = -ENOSYS;
    enum call_course course =
        call.op == PTRACE_SYSCALL_INFO_SECCOMP
            ? targets_check(tracee, call.seccomp.nr, call.seccomp.args, &result)
            : COURSE_SKIPPED;
    registers values;
    if (course == COURSE_SKIPPED) {
        bool is_known = registers_get(tracee->id, &values);
        REGISTER_RESULT(values) = (unsigned long long)result;
        if (!is_known || !registers_set(tracee->id, values))
            kill(tracee->id, SIGKILL);
    }
    tracee->is_in_call = course == COURSE_WATCHED;
    calls_in_flight += tracee->is_in_call;
    trace(tracee->is_in_call ? PTRACE_SYSCALL : PTRACE_CONT, tracee->id, 0, 0);
}

/* So that it counts before its parent can fork again. It may have come and gone already. */
static void note_child(pid_t parent)
{
    unsigned long child = 0;
    trace(PTRACE_GETEVENTMSG, parent, 0, (uintptr_t)&child);
    if (targets_is_member((pid_t)child))
        find_or_add((pid_t)child);
}

/* Returns whether its process has been stopped by a signal. */
static bool note_stop(pid_t id, int event, int signal_number)
{
    if (event == PTRACE_EVENT_EXEC) {
        note_exec(id);
        return false;
    }
    if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE)
        note_child(id);
    struct tracee *tracee = find_or_add(id);
    end_call(tracee);
    if (tracee->foreground.is_open)
        foreground_finish(tracee);
    if (tracee->errand && errand_note_stop(tracee, event, signal_number))
        return false;
    bool is_stopped = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    bool is_signal = event == 0 && signal_number != SYSTEM_CALL_STOP;
    if (is_signal)
        restart_trapped_call(id);
    if (event == PTRACE_EVENT_SECCOMP)
        check_call(tracee);
    else
        trace(is_stopped ? PTRACE_LISTEN : PTRACE_CONT, id, 0,
              is_signal ? (uintptr_t)signal_number : 0);
    return is_stopped;
}

/* A thread that is killed in its call never stops at the end of it. */
static void end_calls_of_the_dead(void)
{
    pid_t parent;
    for (size_t i = 0; i < tracee_count; i++)
        if (tracees[i].is_in_call && targets_is_zombie(tracees[i].id, &parent))
            end_call(&tracees[i]);
}

/* A thread that is killed in an exec may have taken its process's id, and is reaped as that. */
static void forget_unfinished_execs(void)
{
    for (size_t i = tracee_count; i-- > 0;)
        if (tracees[i].expected && !targets_is_member(tracees[i].id))
            forget(tracees[i].id);
}

static int wait_status_of(const siginfo_t *info)
{
    return info->si_code == CLD_EXITED
               ? W_EXITCODE(info->si_status, 0)
               : info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

pid_t keeper_reap(int *ret_status)
{
    static unsigned event_count;
    while (++event_count % EVENTS_PER_TURN != 0) {
        siginfo_t info = { 0 };
        bool may_reap = calls_in_flight == 0;
        int r = waitid(P_ALL, 0, &info, WSTOPPED | (may_reap ? WEXITED : 0) | WNOHANG | __WALL);
        if (info.si_pid == 0) {
            end_calls_of_the_dead();
            if (may_reap || calls_in_flight > 0)
                return may_reap ? r : 0;
        } else if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
            forget(info.si_pid);
            count_zombies(info.si_pid);
            if (info.si_code != CLD_EXITED)
                forget_unfinished_execs();
            *ret_status = wait_status_of(&info);
            return info.si_pid;
        } else if (note_stop(info.si_pid, info.si_status >> 8, info.si_status & 0xff)) {
            *ret_status = W_STOPCODE(info.si_status & 0xff);
            return info.si_pid;
        }
    }
    kill(getpid(), SIGCHLD);
    return 0;
}

/* A process that was being forked has missed the signal, and stops before it runs. */
pid_t keeper_reap_killed(int *ret_status)
{
    pid_t id;
    while ((id = waitpid(-1, ret_status, __WALL)) > 0 && WIFSTOPPED(*ret_status))
        kill(id, SIGKILL);
    forget(id);
    count_zombies(0);
    return id;
}

static void expect_exec(struct tracee *tracee, struct message_reader *reader)
{
    dev_t device = (dev_t)message_get_number(reader);
    ino_t inode = (ino_t)message_get_number(reader);
    const char *loader = message_get_string(reader);
    free(tracee->expected);
    tracee->expected = memory_zeroed(1, sizeof(*tracee->expected) + strlen(loader) + 1);
    *tracee->expected = (struct expected_exec){ device, inode };
    memcpy(tracee->expected->loader, loader, strlen(loader));
}

/* An order about a thread that has gone is answered by its socket's closing. */
void keeper_obey(struct message *order)
{
    if (order->type < WIRE_EXPECT_EXEC || order->type > WIRE_RESTART)
        return;
    struct tracee *tracee = find((pid_t)message_get_number(&order->reader));
    uint64_t call_id = (uint64_t)message_get_number(&order->reader);
    if (tracee && order->type != WIRE_EXPECT_EXEC) {
        errand_obey(tracee, call_id, order);
    } else if (tracee && order->fd_count == 1) {
        expect_exec(tracee, &order->reader);
        wire_send_number(order->fds[0], WIRE_READY, 0);
    }
}
