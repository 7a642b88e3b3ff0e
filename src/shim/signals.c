/* Loaded into every dynamically linked program of every sandbox.
 *
 * Until the mediator has taken a call, a handler without SA_RESTART makes it fail with EINTR
 * (seccomp_unotify(2)), and a shell would take an existing file for a missing one. So such a
 * handler is installed with SA_RESTART, behind one of ours, which ends only those calls that the
 * signal would have ended outside. The program reads back the action that it installed. */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "shim/interruption.h"

typedef void detailed_handler(int number, siginfo_t *info, void *context);

static _Atomic sighandler_t plain_handlers[NSIG], detailed_handlers[NSIG];

/* ThreadSanitizer puts handlers off until the call is over, which a restarted one never is. */
extern void thread_sanitizer(void) __asm__("__tsan_init") __attribute__((weak));

/* AddressSanitizer refuses to start behind a preloaded library, lest that replace malloc. */
const char *address_sanitizer_options(void) __asm__("__asan_default_options");
const char *address_sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}

#define ORIGINAL(name)                          \
    ({                                          \
        static void *_Atomic original;          \
        if (!original)                          \
            original = dlsym(RTLD_NEXT, #name); \
        (void *)original;                       \
    })

static int install(int number, const struct sigaction *action, struct sigaction *old)
{
    return ((__typeof__(&install))ORIGINAL(sigaction))(number, action, old);
}

static void run_plain(int number, siginfo_t *info, void *context)
{
    interrupt_if_waiting(number, context);
    /* Some plain handlers take the other arguments too, which x86-64 always passes. */
    ((detailed_handler *)(void *)plain_handlers[number])(number, info, context);
}

static void run_detailed(int number, siginfo_t *info, void *context)
{
    interrupt_if_waiting(number, context);
    ((detailed_handler *)(void *)detailed_handlers[number])(number, info, context);
}

static bool is_ours(sighandler_t handler)
{
    return (void *)handler == (void *)run_plain || (void *)handler == (void *)run_detailed;
}

/* A fault interrupts no call, and language runtimes inspect its handler. */
static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS;
}

static bool needs_wrapping(int number, const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
           !(action->sa_flags & SA_RESTART) && !is_ours(action->sa_handler) && !is_fault(number) &&
           !thread_sanitizer;
}

int wrapped_sigaction(int number, const struct sigaction *action,
                      struct sigaction *old) __asm__("sigaction");
int wrapped_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number <= 0 || number >= NSIG)
        return install(number, action, old);
    sighandler_t old_plain = plain_handlers[number], old_detailed = detailed_handlers[number];
    struct sigaction wrapped;
    if (action && needs_wrapping(number, action)) {
        bool is_detailed = action->sa_flags & SA_SIGINFO;
        (is_detailed ? detailed_handlers : plain_handlers)[number] = action->sa_handler;
        wrapped = *action;
        wrapped.sa_sigaction = is_detailed ? run_detailed : run_plain;
        wrapped.sa_flags |= SA_RESTART | SA_SIGINFO;
        action = &wrapped;
    }
    int r = install(number, action, old);
    if (r == 0 && old && is_ours(old->sa_handler)) {
        bool was_detailed = old->sa_sigaction == run_detailed;
        old->sa_handler = was_detailed ? old_detailed : old_plain;
        old->sa_flags &= ~(SA_RESTART | (was_detailed ? 0 : SA_SIGINFO));
    }
    return r;
}

/* The older functions reach the kernel without passing through sigaction(). */
static void wrap_installed(int number)
{
    struct sigaction action;
    if (install(number, NULL, &action) == 0 && needs_wrapping(number, &action))
        wrapped_sigaction(number, &action, NULL);
}

static sighandler_t set_handler(sighandler_t (*original)(int, sighandler_t), int number,
                                sighandler_t handler)
{
    sighandler_t old = original(number, handler);
    if (is_ours(old))
        old = ((void *)old == (void *)run_plain ? plain_handlers : detailed_handlers)[number];
    if (old != SIG_ERR && handler != SIG_DFL && handler != SIG_IGN)
        wrap_installed(number);
    return old;
}

#define SETS_HANDLER(name)                                                    \
    sighandler_t wrapped_##name(int number, sighandler_t new) __asm__(#name); \
    sighandler_t wrapped_##name(int number, sighandler_t new)                 \
    {                                                                         \
        return set_handler(ORIGINAL(name), number, new);                      \
    }
SETS_HANDLER(signal)
SETS_HANDLER(bsd_signal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)
SETS_HANDLER(sigset)

int wrapped_siginterrupt(int number, int interrupts) __asm__("siginterrupt");
int wrapped_siginterrupt(int number, int interrupts)
{
    struct sigaction own;
    if (wrapped_sigaction(number, NULL, &own) < 0 || install(number, &own, NULL) < 0)
        return -1;
    int r = ((__typeof__(&wrapped_siginterrupt))ORIGINAL(siginterrupt))(number, interrupts);
    wrap_installed(number);
    return r;
}
