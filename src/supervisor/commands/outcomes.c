#include "supervisor/commands/outcomes.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"
#include "supervisor/files/mediator.h"
#include "supervisor/sandbox/sandbox.h"

/* PIDFD_GET_INFO with PIDFD_INFO_EXIT, from Linux 6.15. */
struct process_info {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};
#define GET_PROCESS_INFO _IOWR(0xFF, 11, struct process_info)
enum {
    PROCESS_INFO_EXIT = 1 << 3,
    /* A parent's word follows its wait at once, unless it never comes. */
    PARENT_GRACE_US = 50000,
};

struct pending_outcome {
    struct pending_outcome *next;
    struct invocation *invocation;
    pid_t process, inner_process;
    int pidfd;
    const void *command;
};

static void settle(struct outcomes *outcomes, struct pending_outcome **link, int status)
{
    AUTO_FREE struct pending_outcome *pending = *link;
    *link = pending->next;
    invocation_report(pending->invocation, outcomes->enforcer, status);
    invocation_release(&pending->invocation);
    fd_close(&pending->pidfd);
}

static void settle_excess(struct outcomes *outcomes, pid_t process)
{
    size_t count = 0;
    for (struct pending_outcome **link = &outcomes->first; *link; link = &(*link)->next) {
        if ((*link)->process == process && ++count > OUTCOMES_PER_PROCESS_MAX) {
            settle(outcomes, link, STATUS_UNKNOWN);
            return;
        }
    }
}

void outcomes_expect(struct outcomes *outcomes, struct invocation *invocation, pid_t process,
                     pid_t inner_process, const void *command)
{
    struct pending_outcome *pending = NEW(struct pending_outcome);
    int pidfd = (int)syscall(SYS_pidfd_open, process, 0);
    AUTO_LOCK(&outcomes->lock);
    *pending = (struct pending_outcome){ outcomes->first, invocation, process,
                                         inner_process,   pidfd,      command };
    outcomes->first = pending;
    settle_excess(outcomes, process);
}

void outcomes_settle_latest(struct outcomes *outcomes, pid_t process, int status, size_t most)
{
    AUTO_LOCK(&outcomes->lock);
    for (struct pending_outcome **link = &outcomes->first; *link && most > 0;) {
        if ((*link)->process == process) {
            settle(outcomes, link, status);
            most--;
        } else {
            link = &(*link)->next;
        }
    }
}

/* Whether the process is gone for good, and with what status if the kernel tells. */
static bool has_died(const struct pending_outcome *pending, int *ret_status)
{
    *ret_status = STATUS_UNKNOWN;
    struct pollfd exited = { pending->pidfd, POLLIN, 0 };
    if (poll(&exited, 1, 0) <= 0)
        return false;
    /* Either way, the status is known only once the parent has reaped the process. */
    struct process_info info = { .mask = PROCESS_INFO_EXIT };
    if (ioctl(pending->pidfd, GET_PROCESS_INFO, &info) < 0)
        return syscall(SYS_pidfd_send_signal, pending->pidfd, 0, NULL, 0) < 0;
    if (info.mask & PROCESS_INFO_EXIT)
        *ret_status = sandbox_exit_status(info.wait_status);
    return info.mask & PROCESS_INFO_EXIT;
}

void outcomes_settle_killed(struct outcomes *outcomes, const void *command, pid_t inner_process,
                            int signal_number)
{
    AUTO_LOCK(&outcomes->lock);
    for (struct pending_outcome **link = &outcomes->first; *link;) {
        int status;
        if ((*link)->command == command && (*link)->inner_process == inner_process &&
            has_died(*link, &status))
            settle(outcomes, link, status == STATUS_UNKNOWN ? 128 + signal_number : status);
        else
            link = &(*link)->next;
    }
}

/* Returns false if it has left a dead process whose status is unknown. */
static bool sweep(struct outcomes *outcomes, const void *command, bool takes_unknown)
{
    bool is_complete = true;
    AUTO_LOCK(&outcomes->lock);
    for (struct pending_outcome **link = &outcomes->first; *link;) {
        int status;
        bool is_dead = has_died(*link, &status);
        if ((*link)->command == command ||
            (is_dead && (takes_unknown || status != STATUS_UNKNOWN))) {
            settle(outcomes, link, status);
        } else {
            is_complete &= !is_dead;
            link = &(*link)->next;
        }
    }
    return is_complete;
}

void outcomes_settle_dead(struct outcomes *outcomes, const void *command, struct caller *caller)
{
    if (sweep(outcomes, command, false))
        return;
    /* The word may be a call to the same mediator. */
    if (caller)
        caller_pause(caller, PARENT_GRACE_US);
    else
        usleep(PARENT_GRACE_US);
    sweep(outcomes, command, true);
}
