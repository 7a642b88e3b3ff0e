/* Every thread puts its questions on one socket. One of the waiting threads reads the answers, and
 * passes on those that are not its own. A thread that asks alone reads its own, so its question
 * costs two wake-ups and no more. */
#include "gateway/proxy/ask.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "lib/base/file.h"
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

/* Adds an id to `question`, sends it and waits for its answer, which holds up no other thread. If
 * the supervisor has gone, the process ends. */
static void channel_ask(enum question_type type, struct buffer *question, struct message *answer)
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

void received_verdict_done(struct received_verdict *received)
{
    message_done(&received->message);
    received->verdict = (struct gateway_verdict){ 0 };
}

static bool ask_for_verdict(enum question_type type, struct buffer *question,
                            struct received_verdict *received)
{
    channel_ask(type, question, &received->message);
    gateway_verdict_get(&received->message.reader, &received->verdict);
    return message_reader_finished(&received->message.reader) &&
           gateway_verdict_permits(&received->verdict);
}

static struct buffer question_of(const struct traffic *traffic, const struct buffer *numbers)
{
    struct buffer question = buffer_with_limit(QUESTION_MAX);
    if (traffic)
        traffic_put(&question, traffic);
    if (numbers)
        buffer_append(&question, numbers->data, numbers->len);
    return question;
}

bool ask_verdict(enum question_type type, const struct traffic *traffic,
                 const struct buffer *numbers, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_of(traffic, numbers);
    return ask_for_verdict(type, &question, received);
}

bool ask_request(const struct traffic *traffic, const char *mcp_session, struct slice mcp_body,
                 int64_t mcp_watch, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_of(traffic, NULL);
    message_put_string(&question, mcp_session ? mcp_session : "");
    message_put_bytes(&question, mcp_body);
    message_put_number(&question, mcp_watch);
    return ask_for_verdict(ASK_REQUEST, &question, received);
}

bool ask_about_mcp_message(int64_t watch, struct slice message, struct received_verdict *received)
{
    AUTO_BUFFER struct buffer question = question_of(NULL, MESSAGE_NUMBERS(watch));
    message_put_bytes(&question, message);
    return ask_for_verdict(SHOW_MCP_MESSAGE, &question, received);
}

void tell(enum question_type type, const struct traffic *traffic, const struct buffer *numbers)
{
    AUTO_BUFFER struct buffer statement = question_of(traffic, numbers);
    AUTO_MESSAGE struct message acknowledgement = { 0 };
    channel_ask(type, &statement, &acknowledgement);
}

void tell_problem(enum question_type type, const struct traffic *traffic, const char *why)
{
    AUTO_BUFFER struct buffer statement = question_of(traffic, NULL);
    message_put_string(&statement, why);
    tell(type, NULL, &statement);
}

int ask_file(enum question_type type, const struct buffer *numbers)
{
    AUTO_BUFFER struct buffer question = question_of(NULL, numbers);
    AUTO_MESSAGE struct message answer = { 0 };
    channel_ask(type, &question, &answer);
    int code = (int)message_get_number(&answer.reader);
    return answer.fd_count == 1 ? take_fd(&answer.fds[0]) : code < 0 ? code : -EIO;
}

int ask_secret(int64_t route, struct error *err)
{
    AUTO_BUFFER struct buffer question = question_of(NULL, MESSAGE_NUMBERS(route));
    AUTO_MESSAGE struct message answer = { 0 };
    channel_ask(ASK_SECRET, &question, &answer);
    message_get_number(&answer.reader);
    return answer.fd_count == 1
               ? take_fd(&answer.fds[0])
               : error_set(err, -EIO, "its program %s", message_get_string(&answer.reader));
}
