#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/macros.h"

/* Starts a thread with every signal blocked, so that the main thread takes them all and a write to
 * a closed pipe only fails. With no `ret_thread` it is detached. Returns a negative errno. */
int thread_start(pthread_t *ret_thread, void *(*run)(void *), void *argument) MUST_CHECK;

/* pthread_cond_wait(), but false once `deadline_ms` on the monotonic clock has passed. */
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms);

static inline pthread_mutex_t *thread_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    return lock;
}

static inline void thread_unlock(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Holds the mutex from here to the end of the block. */
#define AUTO_LOCK(lock) \
    AUTO(thread_unlock) pthread_mutex_t *locked_ __attribute__((unused)) = thread_lock(lock)

#define SIGNAL_SET(...) signal_set((const int[]){ __VA_ARGS__, 0 })
sigset_t signal_set(const int *numbers);

/* Runs `attempt`, in which any system call that blocks for THREAD_PATIENCE_MS fails with EINTR.
 * The same happens at once to a thread that is sent SIGRTMIN. */
enum {
    THREAD_PATIENCE_MS = 50
};
int thread_attempt(int (*attempt)(void *context), void *context) MUST_CHECK;
/* Lets SIGRTMIN interrupt this thread from now on. */
void thread_allow_interruption(void);

/* A thread that calls `tick` again and again. Zero the rest. */
struct ticker {
    void (*tick)(void *context);
    void *context;
    int period_ms;

    bool is_running;
    pthread_t thread;
    sem_t stop;
};

/* Each does nothing if it has been done already. Calls must not overlap. */
int ticker_start(struct ticker *ticker) MUST_CHECK;
void ticker_stop(struct ticker *ticker);
