/* The threads that answer the gateway. There is one for each question that is being answered, and
 * one more, so a decision that is pending holds up no other. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "supervisor/peers/answers.h"

struct answer_threads {
    struct answerer *answerer;
    int socket;
    /* Gives the socket to one idle thread at a time. Unlike a lock, it passes to the next without
     * waking it before there is a question. */
    int readiness;
    int failure; /* readable once the gateway has gone or has said something malformed */
    atomic_bool saw_malformed;
    pthread_mutex_t send_lock;

    pthread_mutex_t lock; /* guards the rest, and is never held with `send_lock` */
    pthread_cond_t all_ended;
    size_t count;
    size_t idle_count;
};
/* Borrows both. */
int answer_threads_start(struct answerer *answerer, int socket, struct answer_threads **ret)
    MUST_CHECK;
/* Shuts the socket down, and waits for the answers that are under way. Accepts NULL. */
void answer_threads_free(struct answer_threads *threads);
