#pragma once

#include <pthread.h>
#include <signal.h>

/* Starts a thread that takes no signals. Returns zero or a negative errno. */
static inline int thread_start_without_signals(pthread_t *thread, void *(*run)(void *),
                                               void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -failure;
}
