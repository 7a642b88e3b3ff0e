#include "supervisor/peers/answer_threads.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/sys/thread.h"

enum {
    THREADS_MAX = 4096, /* above the number of connections that the gateway takes */
    IDLE_THREADS_MAX = 2,
};

static void *answer_questions(void *argument);

static int add_thread(struct answer_threads *threads)
{
    int r = threads->count < THREADS_MAX ? thread_start(NULL, answer_questions, threads) : -EAGAIN;
    threads->count += r == 0;
    threads->idle_count += r == 0;
    return r;
}

static int watch_socket(struct answer_threads *threads, int operation)
{
    return or_errno(epoll_ctl(threads->readiness, operation, threads->socket,
                              &(struct epoll_event){ .events = EPOLLIN | EPOLLONESHOT }));
}

static int receive(struct answer_threads *threads, struct message *question)
{
    TEMP_FAILURE_RETRY(epoll_wait(threads->readiness, &(struct epoll_event){ 0 }, 1, -1));
    int r = message_receive(threads->socket, QUESTION_MAX, question);
    watch_socket(threads, EPOLL_CTL_MOD);
    return r == 0 || r == -ECONNRESET ? r : -EPROTO;
}

/* Returns whether this thread is to go on, or a negative errno. If no other can be started, the
 * next question waits for this one. */
static int answer_one(struct answer_threads *threads)
{
    AUTO_MESSAGE struct message question = { 0 };
    int r = receive(threads, &question);
    if (r < 0)
        return r;
    pthread_mutex_lock(&threads->lock);
    if (--threads->idle_count == 0)
        add_thread(threads);
    pthread_mutex_unlock(&threads->lock);

    AUTO_BUFFER struct buffer answer = buffer_with_limit(QUESTION_MAX);
    AUTO_CLOSE int fd = -1;
    r = answerer_answer(threads->answerer, &question, &answer, &fd);
    if (r < 0)
        return r;

    /* Before the answer goes, since the next question may follow it at once. */
    pthread_mutex_lock(&threads->lock);
    bool goes_on = threads->idle_count < IDLE_THREADS_MAX;
    threads->idle_count += goes_on;
    pthread_mutex_unlock(&threads->lock);
    AUTO_LOCK(&threads->send_lock);
    r = message_send(threads->socket, question.type, &answer, &fd, fd >= 0);
    return r < 0 ? r : goes_on;
}

static void *answer_questions(void *argument)
{
    struct answer_threads *threads = argument;
    int r;
    while ((r = answer_one(threads)) > 0)
        ;
    AUTO_LOCK(&threads->lock);
    if (r < 0) {
        if (r == -EPROTO)
            threads->saw_malformed = true;
        shutdown(threads->socket, SHUT_RDWR);
        eventfd_write(threads->failure, 1);
    }
    if (--threads->count == 0)
        pthread_cond_signal(&threads->all_ended);
    return NULL;
}

int answer_threads_start(struct answerer *answerer, int socket, struct answer_threads **ret)
{
    struct answer_threads *threads = NEW(struct answer_threads);
    *threads = (struct answer_threads){ .answerer = answerer,
                                        .socket = socket,
                                        .readiness = or_errno(epoll_create1(EPOLL_CLOEXEC)),
                                        .failure = or_errno(eventfd(0, EFD_CLOEXEC)),
                                        .send_lock = PTHREAD_MUTEX_INITIALIZER,
                                        .lock = PTHREAD_MUTEX_INITIALIZER,
                                        .all_ended = PTHREAD_COND_INITIALIZER };
    int r = threads->readiness < 0 ? threads->readiness
            : threads->failure < 0 ? threads->failure
                                   : watch_socket(threads, EPOLL_CTL_ADD);
    pthread_mutex_lock(&threads->lock);
    if (r == 0)
        r = add_thread(threads);
    pthread_mutex_unlock(&threads->lock);
    if (r < 0)
        answer_threads_free(threads);
    else
        *ret = threads;
    return r;
}

void answer_threads_free(struct answer_threads *threads)
{
    if (!threads)
        return;
    shutdown(threads->socket, SHUT_RDWR);
    pthread_mutex_lock(&threads->lock);
    while (threads->count > 0)
        pthread_cond_wait(&threads->all_ended, &threads->lock);
    pthread_mutex_unlock(&threads->lock);
    fd_close(&threads->readiness);
    fd_close(&threads->failure);
    free(threads);
}
