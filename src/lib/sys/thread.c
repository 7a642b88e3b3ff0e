#include "lib/sys/thread.h"

#include <signal.h>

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

bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms)
{
    struct timespec deadline = { deadline_ms / 1000, deadline_ms % 1000 * 1000000 };
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}
