/* The questions that wait for the operator, and the answers that last. Thread-safe. Its lock is
 * never held with the enforcer's. */
#pragma once

#include "supervisor/decide/enforcer.h"
#include "supervisor/operator/feed.h"

/* Past these, a request is denied at once, and an answer for the run is for that request alone. */
enum {
    OPEN_QUESTIONS_MAX = 64,
    LASTING_ANSWERS_MAX = 4096,
};

struct approvals;
struct rule;
struct waiter;

struct approvals *approvals_new(struct feed *feed) MUST_CHECK;
/* Every waiter must have been collected. Accepts NULL. */
void approvals_free(struct approvals *approvals);

/* A denial that an answer can lift. */
struct appeal {
    const struct question *question;
    const struct rule *const *rules; /* the forbids that ask; none for a default denial */
    size_t rule_count;
    bool is_of_tool;
    bool is_under_way;
};

/* Gives an earlier answer that covers it. If there is none and someone can answer, it sets
 * *ret_waiter, unless that is NULL. A request that `is_under_way` spends nothing. */
enum approval approvals_ask(struct approvals *approvals, const struct appeal *appeal,
                            struct waiter **ret_waiter);
/* It becomes readable once the question is settled. */
int waiter_fd(const struct waiter *waiter);
/* Frees the waiter. If the question is still open, the waiter withdraws from it. */
enum approval approvals_collect(struct approvals *approvals, struct waiter *waiter);

/* `watcher`, which is on the feed, can answer from now on, and is sent the open questions. */
void approvals_attach(struct approvals *approvals, struct watcher *watcher);
/* When the last one goes, every question is denied. */
void approvals_detach(struct approvals *approvals);
/* Does nothing if the question is no longer open. */
void approvals_answer(struct approvals *approvals, int64_t id, enum approval approval,
                      bool is_wide);
/* Denies the questions that have waited too long. Returns the wait for the next, or -1. */
int approvals_expire_ms(struct approvals *approvals);
/* An answer of "always" holds only until the policy that has its permit is in force. */
void approvals_forget_always(struct approvals *approvals);
/* Denies what is open, and asks nothing more. */
void approvals_end(struct approvals *approvals);
