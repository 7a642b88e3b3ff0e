/* Some things only a thread can do for itself, such as changing its directory. The keeper holds the
 * thread as it returns from a trapped call, has it make the mediator's calls from the instruction
 * that made that one, and lets it go with the mediator's result.
 *
 * The workload can disturb all this, and gains nothing: the calls pass its own filter, and only
 * descriptors that it holds or was permitted ever move. */
#include <signal.h>
#include <sys/syscall.h>

#include "launcher/traced/registers.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

enum errand_state {
    ERRAND_ASKED,
    ERRAND_HELD,
    ERRAND_CALLING,
    ERRAND_TIDYING, /* it has been released, and makes its last calls */
};

struct remote_call {
    uint64_t number, arguments[6];
};

struct held_thread {
    enum errand_state state;
    uint64_t call_id;
    int socket; /* to the mediator */
    uint64_t return_address;
    registers saved;
    uint64_t signal_mask;
    bool has_met_stop;
    struct remote_call last_calls[2]; /* made from the end */
    size_t last_call_count;
};

static void set_signal_mask(pid_t thread, uint64_t mask)
{
    trace(PTRACE_SETSIGMASK, thread, sizeof(mask), (uintptr_t)&mask);
}

void errand_end(struct tracee *tracee)
{
    AUTO_FREE struct held_thread *errand = take_ptr(&tracee->errand);
    if (!errand)
        return;
    if (errand->state == ERRAND_CALLING)
        set_signal_mask(tracee->id, errand->signal_mask);
    fd_close(&errand->socket);
}

/* Signals are blocked only during a call, so that the mediator sees those that would end a wait. */
static void start_call(const struct tracee *tracee, const struct remote_call *call)
{
    registers values = tracee->errand->saved;
    unsigned long long *arguments[] = REGISTER_ARGUMENTS(values);
    for (size_t i = 0; i < ARRAY_LEN(arguments); i++)
        *arguments[i] = call->arguments[i];
    REGISTER_NUMBER(values) = call->number;
    REGISTER_PC(values) = tracee->errand->return_address - CALL_INSTRUCTION_BYTES;
    set_signal_mask(tracee->id, UINT64_MAX);
    if (registers_set(tracee->id, values))
        trace(PTRACE_SYSCALL, tracee->id, 0, 0);
}

static void tidy_up(struct tracee *tracee)
{
    struct held_thread *errand = tracee->errand;
    if (errand->last_call_count > 0) {
        start_call(tracee, &errand->last_calls[--errand->last_call_count]);
        return;
    }
    /* This makes it say again whether its process is stopped. */
    if (errand->has_met_stop)
        trace(PTRACE_INTERRUPT, tracee->id, 0, 0);
    if (registers_set(tracee->id, errand->saved))
        trace(PTRACE_CONT, tracee->id, 0, 0);
    errand_end(tracee);
}

static void add_last_call(struct held_thread *errand, struct remote_call call)
{
    errand->last_calls[errand->last_call_count++] = call;
}

/* A new descriptor must have the lowest free number, which the errand's socket has taken. */
static void release(struct tracee *tracee, struct message *order)
{
    struct held_thread *errand = tracee->errand;
    int64_t result = message_get_number(&order->reader);
    int64_t socket = message_get_number(&order->reader), given = message_get_number(&order->reader);
    uint64_t flags = (uint64_t)message_get_number(&order->reader);
    bool moves = given > socket && result == given;
    add_last_call(errand,
                  (struct remote_call){ SYS_close, { (uint64_t)(moves ? given : socket) } });
    if (moves)
        add_last_call(
            errand, (struct remote_call){ SYS_dup3, { (uint64_t)given, (uint64_t)socket, flags } });

    REGISTER_PC(errand->saved) = errand->return_address;
    REGISTER_RESULT(errand->saved) = (unsigned long long)(moves ? socket : result);
    if (order->type == WIRE_RESTART) {
        unsigned long long *arguments[] = REGISTER_ARGUMENTS(errand->saved);
        REGISTER_PC(errand->saved) -= CALL_INSTRUCTION_BYTES;
        REGISTER_NUMBER(errand->saved) = (unsigned long long)message_get_number(&order->reader);
        *arguments[0] = (unsigned long long)message_get_number(&order->reader);
    }
    errand->state = ERRAND_TIDYING;
    tidy_up(tracee);
}

static void hold(struct tracee *tracee, uint64_t call_id, struct message *order)
{
    if (tracee->errand || order->fd_count != 1 || trace(PTRACE_INTERRUPT, tracee->id, 0, 0) < 0)
        return;
    tracee->errand = NEW(struct held_thread);
    *tracee->errand =
        (struct held_thread){ .call_id = call_id,
                              .socket = take_fd(&order->fds[0]),
                              .return_address = (uint64_t)message_get_number(&order->reader) };
    wire_send_number(tracee->errand->socket, WIRE_READY, 0);
}

void errand_obey(struct tracee *tracee, uint64_t call_id, struct message *order)
{
    struct held_thread *errand = tracee->errand;
    if (order->type == WIRE_HOLD) {
        hold(tracee, call_id, order);
    } else if (!errand || errand->call_id != call_id || errand->state != ERRAND_HELD) {
        return;
    } else if (order->type == WIRE_CALL) {
        struct remote_call call = { .number = (uint64_t)message_get_number(&order->reader) };
        for (size_t i = 0; i < ARRAY_LEN(call.arguments); i++)
            call.arguments[i] = (uint64_t)message_get_number(&order->reader);
        errand->state = ERRAND_CALLING;
        start_call(tracee, &call);
    } else {
        release(tracee, order);
    }
}

/* The mediator's caller may have died, and its id have passed to a thread that is elsewhere. */
static bool take_hold(struct tracee *tracee, int event)
{
    struct held_thread *errand = tracee->errand;
    if (event != PTRACE_EVENT_STOP || !registers_get(tracee->id, &errand->saved) ||
        errand->return_address - REGISTER_PC(errand->saved) > CALL_INSTRUCTION_BYTES ||
        trace(PTRACE_GETSIGMASK, tracee->id, sizeof(uint64_t), (uintptr_t)&errand->signal_mask) <
            0 ||
        wire_send_number(errand->socket, WIRE_READY, (int64_t)REGISTER_STACK(errand->saved)) < 0) {
        errand_end(tracee);
        return false;
    }
    errand->state = ERRAND_HELD;
    return true;
}

static void note_return(struct tracee *tracee, int64_t result)
{
    struct held_thread *errand = tracee->errand;
    set_signal_mask(tracee->id, errand->signal_mask);
    if (errand->state == ERRAND_TIDYING) {
        tidy_up(tracee);
        return;
    }
    errand->state = ERRAND_HELD;
    wire_send_number(errand->socket, WIRE_READY, result);
}

/* The only call of an errand's that the filter sends here is an exec. */
static bool is_errands_exec(const struct tracee *tracee)
{
    uint64_t number = trace_call_info(tracee->id).seccomp.nr;
    return tracee->errand->state == ERRAND_CALLING &&
           (number == SYS_execve || number == SYS_execveat);
}

bool errand_note_stop(struct tracee *tracee, int event, int signal_number)
{
    struct held_thread *errand = tracee->errand;
    errand->has_met_stop |= event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    if (errand->state == ERRAND_ASKED)
        return take_hold(tracee, event);

    if (event == 0 && signal_number == SYSTEM_CALL_STOP) {
        struct __ptrace_syscall_info call = trace_call_info(tracee->id);
        if (call.op == PTRACE_SYSCALL_INFO_EXIT)
            note_return(tracee, call.exit.rval);
        else
            trace(PTRACE_SYSCALL, tracee->id, 0, 0);
    } else if (event == 0 && signal_number == SIGSTOP) {
        trace(PTRACE_SYSCALL, tracee->id, 0, SIGSTOP);
    } else if (event == PTRACE_EVENT_STOP ||
               (event == PTRACE_EVENT_SECCOMP && is_errands_exec(tracee))) {
        trace(PTRACE_SYSCALL, tracee->id, 0, 0);
    } else {
        /* A fault, or a call that the keeper has not checked: the workload has interfered. */
        kill(tracee->id, SIGKILL);
    }
    return true;
}
