#include "supervisor/commands/suspension.h"

#include <signal.h>

#include "lib/base/clock.h"
#include "lib/sys/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, suspendable) members;
static bool is_box_stopped;

static void mark(struct suspendable *member, int signal_number)
{
    member->is_told_to_stop = signal_number == SIGSTOP;
    member->has_stopped &= member->is_told_to_stop;
}

static void tell(struct suspendable *member, int signal_number)
{
    mark(member, signal_number);
    if (member->sandbox)
        sandbox_signal(member->sandbox, signal_number);
}

void suspension_add(struct suspendable *member)
{
    AUTO_LOCK(&lock);
    member->is_told_to_stop = is_box_stopped;
    for (struct suspendable *each = LIST_FIRST(&members); each; each = LIST_NEXT(each, link))
        if (member->command && each->sandbox == member->command)
            member->is_told_to_stop |= each->is_told_to_stop;
    LIST_INSERT_HEAD(&members, member, link);
}

void suspension_note_start(struct suspendable *member, struct sandbox *sandbox)
{
    AUTO_LOCK(&lock);
    member->sandbox = sandbox;
    if (member->is_told_to_stop)
        tell(member, SIGSTOP);
}

void suspension_remove(struct suspendable *member)
{
    AUTO_LOCK(&lock);
    LIST_REMOVE(member, link);
    pthread_cond_signal(&changed);
}

void suspension_note_signal(struct suspendable *member, int signal_number)
{
    if (signal_number != SIGSTOP && signal_number != SIGCONT)
        return;
    AUTO_LOCK(&lock);
    mark(member, signal_number);
    for (struct suspendable *each = LIST_FIRST(&members); each; each = LIST_NEXT(each, link))
        if (each->command == member->sandbox)
            tell(each, signal_number);
}

void suspension_note_stop(struct suspendable *member)
{
    AUTO_LOCK(&lock);
    member->has_stopped = true;
    pthread_cond_signal(&changed);
}

static bool any_runs(void)
{
    for (struct suspendable *each = LIST_FIRST(&members); each; each = LIST_NEXT(each, link))
        if (each->is_told_to_stop && !each->has_stopped)
            return true;
    return false;
}

void suspension_stop_all(void)
{
    int64_t deadline_ms = clock_monotonic_ms() + SANDBOX_GRACE_MS;
    AUTO_LOCK(&lock);
    is_box_stopped = true;
    for (struct suspendable *each = LIST_FIRST(&members); each; each = LIST_NEXT(each, link))
        tell(each, SIGSTOP);
    while (any_runs() && thread_wait_until(&changed, &lock, deadline_ms))
        continue;
}

void suspension_continue_all(void)
{
    AUTO_LOCK(&lock);
    is_box_stopped = false;
    for (struct suspendable *each = LIST_FIRST(&members); each; each = LIST_NEXT(each, link))
        tell(each, SIGCONT);
}
