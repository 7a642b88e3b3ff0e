/* A terminal signals its foreground group, so the agent, which shares the operator's session, must
 * not put a stranger's job there.
 *
 * TIOCSPGRP has its group in memory, which can change after any check. So the caller makes the call
 * with a bad address, and the kernel does all that comes before reading it, such as stopping a
 * background job with SIGTTOU. If it gets as far as EFAULT, the keeper does the rest. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "launcher/traced/registers.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

/* Any other session was started by a member, and holds only members. Nobody can come back. */
enum call_course foreground_begin(struct tracee *tracee, const uint64_t *arguments)
{
    pid_t session = getsid(tracee->id);
    if (session > 0 && session != getsid(0))
        return COURSE_FREE;
    registers values;
    if (!registers_get(tracee->id, &values))
        return COURSE_SKIPPED;
    unsigned long long *places[] = REGISTER_ARGUMENTS(values);
    *places[2] = UINT64_MAX;
    if (!registers_set_in_call(tracee->id, values))
        return COURSE_SKIPPED;
    tracee->foreground = (struct foreground_request){ true, (int)arguments[0], arguments[2] };
    return COURSE_WATCHED;
}

static bool is_open_on(pid_t caller, int number, int terminal)
{
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", caller, number);
    struct stat theirs, dev_tty;
    unsigned device;
    return stat(path, &theirs) == 0 && fstat(terminal, &dev_tty) == 0 &&
           ioctl(terminal, TIOCGDEV, &device) == 0 &&
           (theirs.st_rdev == device || theirs.st_rdev == dev_tty.st_rdev);
}

static int perform(pid_t caller, struct foreground_request request)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0 || !is_open_on(caller, request.fd, terminal))
        return -ENOTTY;
    pid_t group;
    struct iovec here = { &group, sizeof(group) },
                 there = { (void *)(uintptr_t)request.address, sizeof(group) };
    if (process_vm_readv(caller, &here, 1, &there, 1, 0) != sizeof(group))
        return -EFAULT;
    return group < 0 || targets_may_lead(group) ? or_errno(tcsetpgrp(terminal, group)) : -ESRCH;
}

void foreground_finish(struct tracee *tracee)
{
    struct foreground_request request = tracee->foreground;
    tracee->foreground.is_open = false;
    registers values;
    if (!registers_get(tracee->id, &values))
        return;
    unsigned long long *places[] = REGISTER_ARGUMENTS(values);
    *places[2] = request.address;
    if ((long long)REGISTER_RESULT(values) == -EFAULT)
        REGISTER_RESULT(values) = (unsigned long long)perform(tracee->id, request);
    registers_set_in_call(tracee->id, values);
}
