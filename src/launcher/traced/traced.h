/* The back end for hosts without user namespaces.
 *
 * It has no capability. In place of a PID 1, each sandbox has a keeper, which traces every thread
 * in it, so that the kernel kills them all when the keeper dies. Ordinary calls never stop there.
 */
#pragma once

#include <sys/ptrace.h>

#include "launcher/backend.h"

/* stage.c: the files of views and networks. */
void stage_open(const char *directory);
/* Makes what the view needs, and returns the sandbox's directory. */
int stage_lay_out(const struct view *view, struct view_layout *ret);
int stage_make_network(void);

/* keeper.c */
struct tracee {
    pid_t id;
    bool is_in_call; /* one that names a process, whose id must not pass to another meanwhile */
    struct held_thread *errand;
    struct expected_exec *expected;
    struct foreground_request {
        bool is_open;
        int fd;
        uint64_t address;
    } foreground;
};

/* In the launcher. */
void keeper_limit_processes(int64_t most);
bool keeper_has_room(void);
pid_t keeper_fork(void);
pid_t keeper_reap(int *ret_status);
pid_t keeper_reap_killed(int *ret_status);
void keeper_obey(struct message *order);
/* The known threads. A new one may be missing, but has then yet to run. One that is in an exec may
 * have given up its id already. */
extern struct tracee *tracees;
extern size_t tracee_count;

/* targets.c: keeps calls that name a process to the sandbox's own. */
enum call_course {
    COURSE_SKIPPED = 0, /* with a result */
    COURSE_FREE,
    COURSE_WATCHED,
};
enum call_course targets_check(struct tracee *tracee, uint64_t number, const uint64_t *arguments,
                               long *ret_result);
int targets_kill(pid_t target, int number);
bool targets_is_member(pid_t id);
/* Whether a group with that id is, or could only be, one of members. */
bool targets_may_lead(pid_t group);
bool targets_is_zombie(pid_t id, pid_t *ret_parent);

/* foreground.c: at the start of a TIOCSPGRP, and at the end of one that has left a request. */
enum call_course foreground_begin(struct tracee *tracee, const uint64_t *arguments);
void foreground_finish(struct tracee *tracee);

/* privacy.c: whether a process has closed its memory. */
bool privacy_is_closed(pid_t id);
int privacy_set(pid_t id, bool is_closed);

/* errands.c: has a thread make calls for the mediator. */
void errand_obey(struct tracee *tracee, uint64_t call_id, struct message *order);
/* Handles a stop of a thread that has an errand. False if it is an ordinary one after all. */
bool errand_note_stop(struct tracee *tracee, int event, int signal_number);
/* The thread has gone, or has a new program. */
void errand_end(struct tracee *tracee);

/* restarts.c: for a thread that is about to get a signal. */
void restart_trapped_call(pid_t thread);

/* With PTRACE_O_TRACESYSGOOD. */
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)

static inline long trace(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
    return ptrace((enum __ptrace_request)request, thread, address, data);
}

static inline struct __ptrace_syscall_info trace_call_info(pid_t thread)
{
    struct __ptrace_syscall_info info = { .op = PTRACE_SYSCALL_INFO_NONE };
    trace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), (uintptr_t)&info);
    return info;
}
