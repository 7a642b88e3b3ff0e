/* One of the waiting threads reads the answers, and passes on those that are not its own. A thread
 * that asks alone reads its own, so its question costs two wake-ups and no more. */
#include "gateway/proxy/channel.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "lib/sys/thread.h"

struct waiting_thread {
    LIST_ENTRY(waiting_thread) link;
    int64_t id;
    struct message *answer;
    bool is_answered;
    bool is_waiting; /* and no longer sending */
    pthread_cond_t changed;
};

static pthread_mutex_t send_lock = PTHREAD_MUTEX_INITIALIZER;
/* Guards what follows. Neither lock is taken under the other. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, waiting_thread) askers;
static bool has_reader;

static void read_one_answer(void)
{
    struct message answer = { 0 };
    int64_t id;
    has_reader = true;
    pthread_mutex_unlock(&lock);
    if (message_receive(GATEWAY_QUESTIONS_FD, QUESTION_MAX, &answer) < 0 ||
        !question_take_id(&answer, &id))
        _exit(EXIT_FAILURE);
    pthread_mutex_lock(&lock);
    has_reader = false;
    struct waiting_thread *asker = LIST_FIRST(&askers);
    while (asker && asker->id != id)
        asker = LIST_NEXT(asker, link);
    if (!asker)
        _exit(EXIT_FAILURE);
    LIST_REMOVE(asker, link);
    *asker->answer = answer;
    asker->is_answered = true;
    pthread_cond_signal(&asker->changed);
}

static void wait_for_answer(struct waiting_thread *self)
{
    AUTO_LOCK(&lock);
    self->is_waiting = true;
    while (!self->is_answered) {
        if (has_reader)
            pthread_cond_wait(&self->changed, &lock);
        else
            read_one_answer();
    }
    struct waiting_thread *next_reader = has_reader ? NULL : LIST_FIRST(&askers);
    while (next_reader && !next_reader->is_waiting)
        next_reader = LIST_NEXT(next_reader, link);
    if (next_reader)
        pthread_cond_signal(&next_reader->changed);
}

void channel_ask(enum question_type type, struct buffer *question, struct message *answer)
{
    static _Atomic int64_t questions_asked;
    struct waiting_thread self = { .id = ++questions_asked,
                                   .answer = answer,
                                   .changed = PTHREAD_COND_INITIALIZER };
    message_done(answer);
    message_put_number(question, self.id);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&askers, &self, link);
    pthread_mutex_unlock(&lock);

    pthread_mutex_lock(&send_lock);
    if (message_send(GATEWAY_QUESTIONS_FD, type, question, NULL, 0) < 0)
        _exit(EXIT_FAILURE);
    pthread_mutex_unlock(&send_lock);
    wait_for_answer(&self);
    pthread_cond_destroy(&self.changed);
    if (answer->type != type)
        _exit(EXIT_FAILURE);
}
