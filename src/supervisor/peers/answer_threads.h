/* The threads that answer the gateway. There is one for each question that is being answered, and
 * one more, so a decision that is pending holds up no other. */
#pragma once

#include "supervisor/peers/answers.h"

struct answer_threads;

/* Borrows both. */
int answer_threads_start(struct answerer *answerer, int socket, struct answer_threads **ret)
    MUST_CHECK;
/* Becomes readable once the gateway has gone or has said something malformed. */
int answer_threads_failure_fd(const struct answer_threads *threads);
bool answer_threads_saw_malformed(struct answer_threads *threads);
/* Shuts the socket down, and waits for the answers that are under way. Accepts NULL. */
void answer_threads_free(struct answer_threads *threads);
