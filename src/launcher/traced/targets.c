/* A member is a thread that this keeper traces, or a child of its own. Until the keeper reaps one,
 * its id cannot pass to another process, so none is reaped while a call that was checked here runs.
 * See is_lasting() and check_group() for the ids that can come free in other ways.
 *
 * Calls that only ask about a process are not checked. */
#include <fcntl.h>
#include <linux/ioprio.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "launcher/traced/traced.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

bool targets_is_member(pid_t id)
{
    siginfo_t info;
    return id > 0 && waitid(P_PID, (id_t)id, &info, WEXITED | WNOWAIT | WNOHANG | __WALL) == 0;
}

/* Only members ever join a member's group, except the keeper's, in which first processes start. */
static bool is_members_group(pid_t group)
{
    for (size_t i = 0; group > 1 && group != getpid() && i < tracee_count; i++)
        if (getpgid(tracees[i].id) == group && targets_is_member(tracees[i].id))
            return true;
    return false;
}

static bool is_members(pid_t target)
{
    return target > 0 ? targets_is_member(target) : target != INT_MIN && is_members_group(-target);
}

bool targets_is_zombie(pid_t id, pid_t *ret_parent)
{
    AUTO_FREE char *path = string_format("/proc/%d/stat", id);
    AUTO_BUFFER struct buffer stat = buffer_with_limit(4 * KIB);
    /* After the name come the state and the parent. */
    const char *end =
        file_read(AT_FDCWD, path, &stat) < 0 ? NULL : strrchr(buffer_string(&stat), ')');
    if (!end || strncmp(end, ") Z ", 4) != 0)
        return false;
    *ret_parent = (pid_t)strtol(&end[4], NULL, 10);
    return true;
}

/* The keeper has reaped it, and its parent has yet to. */
static bool was_member(pid_t id)
{
    pid_t parent;
    return id > 0 && targets_is_zombie(id, &parent) && targets_is_member(parent);
}

static bool is_thread_of(pid_t process, pid_t thread)
{
    return tgkill(process, thread, 0) == 0;
}

/* Spares the process of the thread `spared`, as kill(2) does the caller's. */
static int kill_all(int number, pid_t spared)
{
    int result = -ESRCH;
    for (size_t i = 0; i < tracee_count; i++) {
        pid_t id = tracees[i].id;
        if (targets_is_member(id) && is_thread_of(id, id) && !is_thread_of(id, spared))
            result = or_errno(kill(id, number));
    }
    return result;
}

int targets_kill(pid_t target, int number)
{
    return target == -1 ? kill_all(number, 0) : is_members(target) ? kill(target, number) : -1;
}

static enum call_course check(bool lasts, bool is_own, long *ret_result)
{
    *ret_result = is_own ? -EPERM : -ESRCH;
    return lasts && is_own ? COURSE_WATCHED : COURSE_SKIPPED;
}

/* In an exec, any thread but a process's first gives up its id unreaped. By then the other threads
 * of that process have gone, so only they may name it. */
static bool is_lasting(pid_t caller, pid_t id)
{
    AUTO_FREE char *as_sibling = string_format("/proc/%d/task/%d", caller, id);
    return is_thread_of(id, id) || access(as_sibling, F_OK) == 0;
}

/* An id of 0 is the caller's own, or none. */
static enum call_course check_thread(pid_t caller, pid_t id, long *ret_result)
{
    if (id == 0)
        return COURSE_FREE;
    bool lasts = is_lasting(caller, id);
    return check(lasts, targets_is_member(id), ret_result);
}

/* A group that has outlived its leader loses its id as soon as its members leave it, and a caller
 * can put its call off until then. */
static enum call_course check_group(pid_t caller, pid_t group, long *ret_result)
{
    return check(group == 0 || targets_is_member(group), is_members_group(group ?: getpgid(caller)),
                 ret_result);
}

static enum call_course check_kill(pid_t caller, pid_t target, int number, long *ret_result)
{
    if (target == -1 || target == INT_MIN) {
        *ret_result = target == -1 ? kill_all(number, caller) : -ESRCH;
        return COURSE_SKIPPED;
    }
    enum call_course course = target > 0 ? check_thread(caller, target, ret_result)
                                         : check_group(caller, -target, ret_result);
    /* Shells signal such groups all the time, so the keeper does it for them. */
    if (course == COURSE_SKIPPED && target < 0 && *ret_result == -EPERM)
        *ret_result = or_errno(kill(target, number));
    else if (course == COURSE_SKIPPED && was_member(abs(target)))
        *ret_result = 0;
    return course;
}

/* `kind` is a PRIO_ constant. */
static enum call_course check_priority(pid_t caller, int kind, pid_t id, long *ret_result)
{
    *ret_result = kind == PRIO_USER ? -EPERM : -EINVAL;
    return kind == PRIO_PROCESS ? check_thread(caller, id, ret_result)
           : kind == PRIO_PGRP  ? check_group(caller, id, ret_result)
                                : COURSE_SKIPPED;
}

/* A shell puts a pipeline in the group of its first process, which may have ended already. */
bool targets_may_lead(pid_t group)
{
    return targets_is_member(group) || is_members_group(group) || was_member(group);
}

static long answer_prctl(pid_t caller, int option, uint64_t value)
{
    if (option == PR_GET_DUMPABLE)
        return !privacy_is_closed(caller);
    return option != PR_SET_DUMPABLE ? -ENOSYS : value > 1 ? -EINVAL : privacy_set(caller, !value);
}

enum call_course targets_check(struct tracee *tracee, uint64_t number, const uint64_t *arguments,
                               long *ret_result)
{
    pid_t caller = tracee->id;
    /* A filter of the workload's own can send any call here. This is its result with no tracer. */
    *ret_result = -ENOSYS;
    int first = (int)arguments[0], second = (int)arguments[1], third = (int)arguments[2];
    switch (number) {
#ifdef SYS_fork
    case SYS_fork:
    case SYS_vfork:
#endif
    case SYS_clone:
        *ret_result = -EAGAIN;
        return keeper_has_room() ? COURSE_FREE : COURSE_SKIPPED;
    case SYS_kill:
        return check_kill(caller, first, second, ret_result);
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
        return is_thread_of(first, caller) ? COURSE_FREE : check_thread(caller, first, ret_result);
    case SYS_tkill:
    case SYS_rt_sigqueueinfo:
    case SYS_prlimit64:
    case SYS_sched_setparam:
    case SYS_sched_setscheduler:
    case SYS_sched_setaffinity:
    case SYS_sched_setattr:
        return check_thread(caller, first, ret_result);
    case SYS_setpriority:
        return check_priority(caller, first, second, ret_result);
    case SYS_ioprio_set:
        return check_priority(caller, (int)((unsigned)first - IOPRIO_WHO_PROCESS + PRIO_PROCESS),
                              second, ret_result);
    case SYS_setpgid: /* the kernel lets a process move only itself or its child */
        *ret_result = -EPERM;
        return second <= 0 || targets_may_lead(second) ? COURSE_WATCHED : COURSE_SKIPPED;
    case SYS_process_vm_readv: /* see note_exec() */
    case SYS_process_vm_writev:
        *ret_result = -EPERM;
        return first == caller || is_thread_of(first, caller) ? COURSE_FREE : COURSE_SKIPPED;
    case SYS_prctl:
        *ret_result = answer_prctl(caller, first, arguments[1]);
        return COURSE_SKIPPED;
    case SYS_ioctl:
        return second == TIOCSPGRP ? foreground_begin(tracee, arguments) : COURSE_SKIPPED;
    case SYS_fcntl:
        if (second != F_SETOWN)
            return COURSE_SKIPPED;
        return third < 0 && third != INT_MIN ? check_group(caller, -third, ret_result)
                                             : check_thread(caller, third, ret_result);
    default:
        return COURSE_SKIPPED;
    }
}
