#include "lib/sys/thread.h"

#include <signal.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

/* The policy's evaluator recurses. Only the pages that are touched take memory. */
#define STACK_BYTES MIB

#ifdef __SANITIZE_THREAD__
/* A race must fail any test, and the gateway gets no TSAN_OPTIONS. */
const char *thread_sanitizer_options(void) __asm__("__tsan_default_options");
const char *thread_sanitizer_options(void)
{
    return "halt_on_error=1 atexit_sleep_ms=0";
}

/* OpenSSL publishes what it caches of a certificate with atomics that the sanitizer cannot see. */
const char *thread_sanitizer_suppressions(void) __asm__("__tsan_default_suppressions");
const char *thread_sanitizer_suppressions(void)
{
    return "race:libcrypto.so\n";
}
#endif

int thread_start(pthread_t *ret_thread, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (!ret_thread)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t detached;
    int code = pthread_attr_setsigmask_np(&attributes, &all)
                   ?: pthread_create(ret_thread ?: &detached, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return -code;
}

static struct timespec timespec_of(int64_t ms)
{
    return (struct timespec){ ms / 1000, ms % 1000 * 1000000 };
}

bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms)
{
    struct timespec deadline = timespec_of(deadline_ms);
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}

sigset_t signal_set(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    while (*numbers)
        sigaddset(&set, *numbers++);
    return set;
}

static void do_nothing(int signal)
{
    (void)signal;
}

void thread_allow_interruption(void)
{
    static __thread bool is_allowed;
    if (is_allowed)
        return;
    /* With no SA_RESTART, so that the signal ends a wait. */
    sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = do_nothing }, NULL);
    sigset_t interruption = SIGNAL_SET(SIGRTMIN);
    is_allowed = pthread_sigmask(SIG_UNBLOCK, &interruption, NULL) == 0;
}

int thread_attempt(int (*attempt)(void *context), void *context)
{
    thread_allow_interruption();
    struct sigevent tick = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
    tick._sigev_un._tid = gettid();
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &tick, &timer) < 0)
        return or_errno(-1);
    struct timespec period = timespec_of(THREAD_PATIENCE_MS);
    timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
    int r = attempt(context);
    timer_delete(timer);
    return r;
}

static void *keep_ticking(void *argument)
{
    struct ticker *ticker = argument;
    for (;;) {
        struct timespec next = timespec_of(clock_monotonic_ms() + ticker->period_ms);
        if (sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &next) == 0)
            return NULL;
        ticker->tick(ticker->context);
    }
}

int ticker_start(struct ticker *ticker)
{
    if (ticker->is_running)
        return 0;
    sem_init(&ticker->stop, 0, 0);
    int r = thread_start(&ticker->thread, keep_ticking, ticker);
    ticker->is_running = r == 0;
    return r;
}

void ticker_stop(struct ticker *ticker)
{
    if (ticker->is_running && sem_post(&ticker->stop) == 0)
        pthread_join(ticker->thread, NULL);
    ticker->is_running = false;
}
