/* The kernel restarts a call by setting the thread back to its system call instruction, with the
 * number and the arguments in place. A signal can also find a thread there that has yet to make the
 * call. So a call is ended only if it would wait, which is right in both cases. */
#include "shim/interruption.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FUTEX_WAITV_CALL 449 /* the headers may be older than these */
#define FUTEX_WAIT_CALL 455

enum {
    STARTS_AGAIN = 1 /* never the result of a call that is ended here */
};

struct system_call {
    long number, arguments[4];
};

#ifdef __x86_64__
/* The instruction leaves the address that follows it in rcx. */
static bool find_call(const mcontext_t *machine, struct system_call *ret)
{
    const greg_t *r = machine->gregs;
    *ret = (struct system_call){ r[REG_RAX], { r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10] } };
    const uint8_t *code = (const uint8_t *)r[REG_RIP];
    return r[REG_RCX] == r[REG_RIP] + 2 && code[0] == 0x0f && code[1] == 0x05;
}

static void end_call(mcontext_t *machine, long result)
{
    machine->gregs[REG_RAX] = result;
    machine->gregs[REG_RIP] += 2;
}
#else
#define SVC_INSTRUCTION 0xd4000001

static bool find_call(const mcontext_t *machine, struct system_call *ret)
{
    const unsigned long long *r = machine->regs;
    *ret = (struct system_call){ (long)r[8], { (long)r[0], (long)r[1], (long)r[2], (long)r[3] } };
    return *(const uint32_t *)machine->pc == SVC_INSTRUCTION;
}

static void end_call(mcontext_t *machine, long result)
{
    machine->regs[0] = (unsigned long long)result;
    machine->pc += sizeof(uint32_t);
}
#endif

/* The calls below are raw, since the C library's would be points of cancellation. */
static bool is_ready(long fd, short event)
{
    struct pollfd state = { .fd = (int)fd, .events = event };
    return syscall(SYS_ppoll, &state, 1, &(struct timespec){ 0 }, NULL, 0) > 0;
}

static bool waits_on(long fd, short event)
{
    return !is_ready(fd, event) && !(syscall(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

static bool waits_to_open(long dir, long path, long flags)
{
    struct stat status;
    return !(flags & (O_NONBLOCK | O_DIRECTORY | O_PATH | O_EXCL | O_RDWR)) &&
           syscall(SYS_newfstatat, dir, path, &status, 0) == 0 && S_ISFIFO(status.st_mode);
}

/* Those of signal(7)'s calls that SA_RESTART concerns. */
static bool would_wait(int signal_number, long number, const long *a)
{
    /* A terminal sends these to a background job that uses it, and would do so again. */
    bool is_in_background = signal_number == SIGTTIN || signal_number == SIGTTOU;
    switch (number) {
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_mq_timedreceive:
        return is_in_background || waits_on(a[0], POLLIN);
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_mq_timedsend:
        return is_in_background || waits_on(a[0], POLLOUT);
    case SYS_sendfile:
        return waits_on(a[1], POLLIN) || waits_on(a[0], POLLOUT);
    case SYS_splice:
        return waits_on(a[0], POLLIN) || waits_on(a[2], POLLOUT);
    case SYS_tee:
        return waits_on(a[0], POLLIN) || waits_on(a[1], POLLOUT);
    case SYS_vmsplice:
        return waits_on(a[0], POLLIN | POLLOUT);
    case SYS_ioctl:
        return is_in_background || a[1] == TCSBRK || a[1] == TCSETSW || a[1] == TCSETSF;
    case SYS_wait4:
        return !(a[2] & WNOHANG);
    case SYS_waitid:
        return !(a[3] & WNOHANG);
    case SYS_flock:
        return !(a[1] & (LOCK_NB | LOCK_UN));
    case SYS_fcntl:
        return a[1] == F_SETLKW || a[1] == F_OFD_SETLKW;
    case SYS_futex:
        return (a[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ||
               (a[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
    case FUTEX_WAITV_CALL:
    case FUTEX_WAIT_CALL:
        return true;
    case SYS_openat:
        return waits_to_open(a[0], a[1], a[2]);
#ifdef SYS_open
    case SYS_open:
        return waits_to_open(AT_FDCWD, a[0], a[1]);
    case SYS_creat:
        return waits_to_open(AT_FDCWD, a[0], O_WRONLY);
#endif
    default:
        return false;
    }
}

/* Only an attempt shows whether a connection must be waited for. And after EINTR, programs take it
 * that one has been made. */
static long try_to_connect(const long *a)
{
    long flags = syscall(SYS_fcntl, a[0], F_GETFL);
    if (flags < 0 || (flags & O_NONBLOCK))
        return STARTS_AGAIN;
    syscall(SYS_ioctl, a[0], FIONBIO, &(int){ 1 });
    long result = syscall(SYS_connect, a[0], a[1], a[2]) < 0 ? -errno : 0;
    syscall(SYS_ioctl, a[0], FIONBIO, &(int){ 0 });
    if (result == -EINPROGRESS || result == -EALREADY)
        return is_ready(a[0], POLLOUT) ? STARTS_AGAIN : -EINTR;
    return result == -EAGAIN ? -EINTR : result;
}

void interrupt_if_waiting(int signal_number, void *context)
{
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    struct system_call call;
    if (!find_call(machine, &call))
        return;
    int saved_errno = errno;
    long result = STARTS_AGAIN;
    if (call.number == SYS_connect)
        result = try_to_connect(call.arguments);
    else if (would_wait(signal_number, call.number, call.arguments))
        result = -EINTR;
    if (result != STARTS_AGAIN)
        end_call(machine, result);
    errno = saved_errno;
}
