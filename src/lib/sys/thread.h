#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/macros.h"

/* Starts a thread with every signal blocked, so that the main thread takes them all and a write to
 * a closed pipe only fails. With no `ret_thread` it is detached. Returns a negative errno. */
int thread_start(pthread_t *ret_thread, void *(*run)(void *), void *argument) MUST_CHECK;

/* pthread_cond_wait(), but false once `deadline_ms` on the monotonic clock has passed. */
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline_ms);
