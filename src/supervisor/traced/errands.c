/* Has the caller make a few calls for Box (launcher/traced/errands.c).
 *
 * The first such need gives the caller one end of a socket pair, has the keeper hold it, and
 * answers its notification. The handler then goes on as before, and its result reaches the caller
 * through the keeper. Whatever comes from the caller meanwhile is as untrusted as ever. */
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "supervisor/files/caller.h"
#include "supervisor/files/names.h"
#include "supervisor/files/own_fd.h"
#include "supervisor/files/workers.h"
#include "supervisor/sandbox/sandbox.h"
#include "supervisor/traced/traced.h"

enum {
    RED_ZONE_BYTES = 128,
    STACK_ROOM_BYTES = 256, /* beneath that; Go's stacks have little more */
    ERRNO_MAX = 4095,
};

struct held_caller {
    int keeper; /* for its answers */
    int socket;
    int its_socket; /* the number of the other end, in the caller */
    uint64_t stack;
    int given, given_flags; /* the last descriptor that it has received */
};

/* A message with one descriptor, as it lies in the caller's memory. */
struct parcel {
    struct msghdr message;
    struct iovec part;
    struct message_header header;
    char control[CMSG_SPACE(sizeof(int))];
};
_Static_assert(sizeof(struct parcel) <= STACK_ROOM_BYTES, "a parcel must fit on the stack");

static struct buffer new_order(const struct caller *caller)
{
    struct buffer body = buffer_with_limit(2 * (size_t)PATH_MAX);
    message_put_number(&body, caller_thread(caller));
    message_put_number(&body, (int64_t)caller->notification.id);
    return body;
}

static int64_t await_number(int socket)
{
    AUTO_MESSAGE struct message answer = { 0 };
    return message_receive(socket, sizeof(int64_t), &answer) < 0
               ? -ESRCH
               : message_get_number(&answer.reader);
}

/* Returns the socket on which further answers come. */
static int ask_keeper(const struct caller *caller, enum wire_type type, const struct buffer *body)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    int r = socket_pair(&ours, &theirs);
    if (r < 0)
        return r;
    sandbox_tell_keeper(caller->mediator->sandbox, type, body, theirs);
    fd_close(&theirs);
    return await_number(ours) < 0 ? -ESRCH : take_fd(&ours);
}

int errand_expect_exec(const struct caller *caller, const struct stat *program, const char *loader)
{
    AUTO_BUFFER struct buffer body = new_order(caller);
    message_put_number(&body, (int64_t)program->st_dev);
    message_put_number(&body, (int64_t)program->st_ino);
    message_put_string(&body, loader);
    AUTO_CLOSE int keeper = ask_keeper(caller, WIRE_EXPECT_EXEC, &body);
    return keeper < 0 ? keeper : 0;
}

static int hold(struct caller *caller)
{
    if (caller->errand)
        return 0;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) < 0)
        return or_errno(-1);
    AUTO_CLOSE int ours = pair[0], theirs = pair[1];
    int its_socket = caller_add_fd(caller, theirs, true, false);
    if (its_socket < 0)
        return its_socket;
    AUTO_BUFFER struct buffer body = new_order(caller);
    message_put_number(&body, (int64_t)caller->notification.data.instruction_pointer);
    AUTO_CLOSE int keeper = ask_keeper(caller, WIRE_HOLD, &body);
    if (keeper < 0)
        return keeper;

    /* If this can be sent, the thread that the keeper has interrupted is still the caller. */
    struct seccomp_notif_resp response = { .id = caller->notification.id, .error = -EIO };
    if (TEMP_FAILURE_RETRY(ioctl(caller->mediator->listener, SECCOMP_IOCTL_NOTIF_SEND, &response)))
        return -ESRCH;
    int64_t stack = await_number(keeper);
    if (stack == -ESRCH)
        return -ESRCH;
    caller->errand = NEW(struct held_caller);
    *caller->errand = (struct held_caller){ .keeper = take_fd(&keeper),
                                            .socket = take_fd(&ours),
                                            .its_socket = its_socket,
                                            .stack = (uint64_t)stack,
                                            .given = -1 };
    return 0;
}

/* The keeper closes the socket as it reaps the thread. A zombie's id is nobody else's. */
bool traced_is_waiting(const struct caller *caller)
{
    return poll(&(struct pollfd){ .fd = caller->errand->keeper }, 1, 0) <= 0;
}

void traced_answer(struct caller *caller, int64_t result)
{
    AUTO_FREE struct held_caller *errand = take_ptr(&caller->errand);
    AUTO_BUFFER struct buffer body = new_order(caller);
    const int64_t numbers[] = { result,
                                errand->its_socket,
                                errand->given,
                                errand->given_flags,
                                caller->notification.data.nr,
                                (int64_t)caller->notification.data.args[0] };
    buffer_append(&body, numbers, sizeof(numbers));
    sandbox_tell_keeper(caller->mediator->sandbox,
                        result == RESTART_AFTER_SIGNAL ? WIRE_RESTART : WIRE_RELEASE, &body, -1);
    close(errand->keeper);
    close(errand->socket);
}

int64_t errand_call(struct caller *caller, long number, const uint64_t arguments[6])
{
    int r = hold(caller);
    if (r < 0)
        return r;
    AUTO_BUFFER struct buffer body = new_order(caller);
    message_put_number(&body, number);
    buffer_append(&body, arguments, 6 * sizeof(*arguments));
    sandbox_tell_keeper(caller->mediator->sandbox, WIRE_CALL, &body, -1);
    int64_t result = await_number(caller->errand->keeper);
    return result < -ERRNO_MAX ? -EFAULT : result;
}

/* After vfork, a mapping stays behind in the parent, so the stack is used where it will do. */
int64_t errand_find_room(struct caller *caller, size_t len)
{
    int r = hold(caller);
    if (r < 0)
        return r;
    if (len <= STACK_ROOM_BYTES)
        return (int64_t)((caller->errand->stack - RED_ZONE_BYTES - len) & (INT64_MAX - 7));
    return errand_call(
        caller, SYS_mmap,
        (uint64_t[6]){ 0, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1 });
}

static void *in_parcel(int64_t address, size_t offset)
{
    return (void *)(uintptr_t)((uint64_t)address + offset);
}

/* Has the caller send its descriptor `*number`, or receive one and store its number there. */
static int pass_parcel(struct caller *caller, long call, int flags, int *number)
{
    int64_t address = errand_find_room(caller, sizeof(struct parcel));
    if (address < 0)
        return (int)address;
    struct parcel parcel;
    memset(&parcel, 0, sizeof(parcel));
    parcel.message.msg_iov = in_parcel(address, offsetof(struct parcel, part));
    parcel.message.msg_iovlen = 1;
    parcel.message.msg_control = in_parcel(address, offsetof(struct parcel, control));
    parcel.message.msg_controllen = CMSG_LEN(sizeof(int));
    parcel.part = (struct iovec){ in_parcel(address, offsetof(struct parcel, header)),
                                  sizeof(parcel.header) };
    memcpy(parcel.control, &(struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS },
           sizeof(struct cmsghdr));
    memcpy(&parcel.control[CMSG_LEN(0)], number, sizeof(*number));

    int r = caller_write(caller, (uint64_t)address, &parcel, sizeof(parcel));
    if (r == 0)
        r = (int)errand_call(caller, call,
                             (uint64_t[6]){ (uint64_t)caller->errand->its_socket, (uint64_t)address,
                                            (uint64_t)(flags | MSG_DONTWAIT | MSG_NOSIGNAL) });
    if (r < 0 || call == SYS_sendmsg)
        return r;
    r = caller_read(caller, (uint64_t)address, &parcel, sizeof(parcel));
    memcpy(number, &parcel.control[CMSG_LEN(0)], sizeof(*number));
    return r < 0 ? r : *number < 0 ? -EMFILE : 0;
}

static void set_descriptor_limit(struct caller *caller, struct rlimit limit)
{
    int64_t address = errand_find_room(caller, sizeof(limit));
    if (address >= 0 && caller_write(caller, (uint64_t)address, &limit, sizeof(limit)) == 0)
        errand_call(caller, SYS_prlimit64, (uint64_t[6]){ 0, RLIMIT_NOFILE, (uint64_t)address });
}

/* All of a user's descriptors in flight count against the sender's soft limit (unix(7)). */
static int send_parcel(struct caller *caller, int number)
{
    struct rlimit usual;
    int r = pass_parcel(caller, SYS_sendmsg, 0, &number);
    if (r != -ETOOMANYREFS || prlimit(caller_thread(caller), RLIMIT_NOFILE, NULL, &usual) < 0)
        return r;
    set_descriptor_limit(caller, (struct rlimit){ usual.rlim_max, usual.rlim_max });
    r = pass_parcel(caller, SYS_sendmsg, 0, &number);
    set_descriptor_limit(caller, usual);
    return r;
}

int traced_copy_descriptor(struct caller *caller, int number)
{
    /* The errand's socket could take the number of one that is not open. */
    AUTO_CLOSE int file = traced_find_file(caller, number, NULL);
    if (file < 0 || (caller->errand && number == caller->errand->its_socket))
        return file < 0 ? file : -EBADF;
    int r = send_parcel(caller, number);
    AUTO_MESSAGE struct message parcel = { 0 };
    if (r >= 0)
        r = message_receive(caller->errand->socket, 0, &parcel);
    if (r < 0 || parcel.fd_count != 1)
        return r < 0 && r != -EAGAIN ? r : -EBADF;
    return take_fd(&parcel.fds[0]);
}

int traced_add_fd(struct caller *caller, int fd, bool closes_on_exec)
{
    int number = -1, r = hold(caller);
    if (r == 0)
        r = message_send(caller->errand->socket, 0, NULL, &fd, 1);
    if (r == 0)
        r = pass_parcel(caller, SYS_recvmsg, closes_on_exec ? MSG_CMSG_CLOEXEC : 0, &number);
    if (r < 0)
        return r;
    caller->errand->given = number;
    caller->errand->given_flags = closes_on_exec ? O_CLOEXEC : 0;
    return number;
}

int traced_give_path(struct operation *operation)
{
    int flags = *(const int *)operation->arguments;
    if ((flags & O_DIRECTORY) && !target_is(operation->target, S_IFDIR))
        return -ENOTDIR;
    names_release(operation->caller);
    /* What was reached through a descriptor may be a copy of that. */
    AUTO_CLOSE int fd = own_fd_reopen(operation->target->fd, O_PATH);
    return fd < 0 ? fd : traced_add_fd(operation->caller, fd, flags & O_CLOEXEC);
}

int traced_enter(struct operation *operation)
{
    struct caller *caller = operation->caller;
    names_release(caller);
    int number = traced_add_fd(caller, operation->target->fd, true);
    if (number < 0)
        return number;
    const uint64_t arguments[6] = { (uint64_t)number };
    int r = (int)errand_call(caller, SYS_fchdir, arguments);
    errand_call(caller, SYS_close, arguments);
    caller->errand->given = -1;
    return r < 0 ? r : 0;
}
