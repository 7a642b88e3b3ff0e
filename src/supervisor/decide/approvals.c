#include "supervisor/decide/approvals.h"

#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/sys/thread.h"
#include "supervisor/decide/approval_key.h"

enum {
    PASSES_MAX = 1024, /* the oldest makes room */
    WAIT_MS = APPROVAL_WAIT_S * 1000,
};

struct open_question {
    TAILQ_ENTRY(open_question) link;
    int64_t id;
    int64_t deadline_ms;
    struct approval_key key;
    struct buffer message;
    LIST_HEAD(, waiter) waiters;
};

struct waiter {
    LIST_ENTRY(waiter) link;
    struct open_question *question; /* NULL once it is settled */
    int64_t asker;
    bool is_prelude;
    enum approval approval;
    int wake;
};

struct lasting_answer {
    struct buffer prefix;
    enum approval approval;
};

/* What "once" leaves to one process or connection: preludes, and one request that they lead to. */
struct once_pass {
    struct buffer prefix;
    int64_t asker;
    int64_t deadline_ms;
    bool is_spent;
};

struct approvals {
    struct feed *feed;
    atomic_bool is_in_use; /* spares a box that nobody has watched the lock */

    pthread_mutex_t lock;
    size_t answerer_count;
    bool has_ended;
    TAILQ_HEAD(, open_question) open; /* the oldest first */
    size_t open_count, waiter_count;
    int64_t last_id;
    struct lasting_answer *answers;
    size_t answer_count;
    struct once_pass *passes;
    size_t pass_count, oldest_pass;
};

struct approvals *approvals_new(struct feed *feed)
{
    struct approvals *approvals = NEW(struct approvals);
    approvals->feed = feed;
    pthread_mutex_init(&approvals->lock, NULL);
    TAILQ_INIT(&approvals->open);
    return approvals;
}

void approvals_free(struct approvals *approvals)
{
    if (!approvals)
        return;
    for (size_t i = 0; i < approvals->answer_count; i++)
        buffer_done(&approvals->answers[i].prefix);
    for (size_t i = 0; i < approvals->pass_count; i++)
        buffer_done(&approvals->passes[i].prefix);
    free(approvals->answers);
    free(approvals->passes);
    free(approvals);
}

static struct buffer prefix_of(const struct approval_key *key, size_t len)
{
    struct buffer prefix = buffer_with_limit(len);
    buffer_append(&prefix, key->bytes.data, len);
    return prefix;
}

static bool covers(const struct buffer *prefix, const struct approval_key *key)
{
    return prefix->len <= key->bytes.len && memcmp(prefix->data, key->bytes.data, prefix->len) == 0;
}

static void add_pass(struct approvals *approvals, const struct approval_key *key,
                     const struct waiter *waiter)
{
    struct once_pass *pass = approvals->pass_count < PASSES_MAX
                                 ? ARRAY_APPEND(approvals->passes, approvals->pass_count)
                                 : &approvals->passes[approvals->oldest_pass++ % PASSES_MAX];
    buffer_done(&pass->prefix);
    /* A process id comes round again, and a connection's number does not. */
    *pass = (struct once_pass){ prefix_of(key, key->narrow_len), waiter->asker,
                                key->is_of_file ? clock_monotonic_ms() + WAIT_MS : INT64_MAX,
                                !waiter->is_prelude };
}

static void settle(struct approvals *approvals, struct open_question *question,
                   enum approval approval)
{
    for (struct waiter *waiter = LIST_FIRST(&question->waiters); waiter;
         waiter = LIST_NEXT(waiter, link)) {
        if (approval == APPROVAL_ONCE && waiter->asker)
            add_pass(approvals, &question->key, waiter);
        waiter->question = NULL;
        waiter->approval = approval;
        eventfd_write(waiter->wake, 1);
    }
    feed_publish(approvals->feed, NULL, OPERATOR_SETTLED, MESSAGE_NUMBERS(question->id, approval));
    TAILQ_REMOVE(&approvals->open, question, link);
    approvals->open_count--;
    approval_key_done(&question->key);
    buffer_done(&question->message);
    free(question);
}

/* Those that `prefix` covers, or all if it is NULL. */
static void settle_all(struct approvals *approvals, const struct buffer *prefix,
                       enum approval approval)
{
    for (struct open_question *question = TAILQ_FIRST(&approvals->open), *next; question;
         question = next) {
        next = TAILQ_NEXT(question, link);
        if (!prefix || covers(prefix, &question->key))
            settle(approvals, question, approval);
    }
}

/* A spent pass still shows a file's metadata, but a connection's next request is a new question. */
static enum approval find_answer(struct approvals *approvals, const struct approval_key *key,
                                 int64_t asker, bool is_under_way)
{
    for (size_t i = 0; i < approvals->answer_count; i++)
        if (covers(&approvals->answers[i].prefix, key))
            return approvals->answers[i].approval;
    int64_t now_ms = clock_monotonic_ms();
    for (size_t i = 0; i < approvals->pass_count; i++) {
        struct once_pass *pass = &approvals->passes[i];
        if (pass->asker != asker || pass->deadline_ms < now_ms || !covers(&pass->prefix, key) ||
            (pass->is_spent && !is_under_way && !(key->is_prelude && key->is_of_file)))
            continue;
        pass->is_spent |= !key->is_prelude && !is_under_way;
        return APPROVAL_ONCE;
    }
    return APPROVAL_UNASKED;
}

static struct open_question *open_question(struct approvals *approvals, const struct appeal *appeal,
                                           struct approval_key *key, const char *command)
{
    struct open_question *question = NEW(struct open_question);
    *question = (struct open_question){ .id = ++approvals->last_id,
                                        .deadline_ms = clock_monotonic_ms() + WAIT_MS,
                                        .key = *key,
                                        .message = buffer_with_limit(OPERATOR_MESSAGE_MAX) };
    key->bytes = (struct buffer){ 0 };
    const struct rule *rule = appeal->rule_count > 0 ? appeal->rules[0] : NULL;
    struct buffer *message = &question->message;
    message_put_number(message, question->id);
    const struct request *request = &appeal->question->request;
    operator_put_request(message, request);
    bool has_arguments =
        request->action == ACTION_MCP_CALL && request->mcp.arguments.len <= OPERATOR_ARGUMENTS_MAX;
    message_put_bytes(message, has_arguments ? request->mcp.arguments : slice_of_string(""));
    /* An agent's wrapper comes first, and what the model wrote last. */
    size_t len = command ? strlen(command) : 0;
    operator_put_text(message, len > OPERATOR_TEXT_MAX ? &command[len - OPERATOR_TEXT_MAX] : command ?: "");
    operator_put_text(message, rule ? rule->name : "");
    operator_put_text(message,
                      rule && rule->description.len ? (const char *)rule->description.ptr : "");
    message_put_number(
        message, !rule || (appeal->rule_count == 1 && rule->id.len > 0 && !appeal->is_of_tool));
    TAILQ_INSERT_TAIL(&approvals->open, question, link);
    approvals->open_count++;
    feed_publish(approvals->feed, NULL, OPERATOR_QUESTION, message);
    return question;
}

static struct waiter *add_waiter(struct approvals *approvals, const struct appeal *appeal,
                                 struct approval_key *key, const struct asker_facts *asker)
{
    struct open_question *question = TAILQ_FIRST(&approvals->open);
    while (question && !slice_equal(buffer_slice(&question->key.bytes), buffer_slice(&key->bytes)))
        question = TAILQ_NEXT(question, link);
    bool has_room = approvals->waiter_count < PENDING_DECISIONS_MAX &&
                    (question || approvals->open_count < OPEN_QUESTIONS_MAX);
    int wake = has_room ? eventfd(0, EFD_CLOEXEC) : -1;
    if (wake < 0)
        return NULL;
    struct waiter *waiter = NEW(struct waiter);
    *waiter = (struct waiter){ .asker = asker->id, .is_prelude = key->is_prelude, .wake = wake };
    waiter->question = question ?: open_question(approvals, appeal, key, asker->command);
    LIST_INSERT_HEAD(&waiter->question->waiters, waiter, link);
    approvals->waiter_count++;
    return waiter;
}

enum approval approvals_ask(struct approvals *approvals, const struct appeal *appeal,
                            struct waiter **ret_waiter)
{
    if (!approvals->is_in_use)
        return APPROVAL_UNASKED;
    const struct question *question = appeal->question;
    struct asker_facts asker = { 0 };
    if (question->asker)
        question->asker->describe(question->asker, &asker);
    else if (question->details.command_text)
        asker.command = string_copy(question->details.command_text);
    AUTO(approval_key_done)
    struct approval_key key =
        approval_key_of(&question->request, appeal->rules, appeal->rule_count);

    AUTO_LOCK(&approvals->lock);
    enum approval approval = find_answer(approvals, &key, asker.id, appeal->is_under_way);
    if (!approval && ret_waiter && !asker.is_probing && approvals->answerer_count > 0 &&
        !approvals->has_ended)
        *ret_waiter = add_waiter(approvals, appeal, &key, &asker);
    free(asker.command);
    return approval;
}

int waiter_fd(const struct waiter *waiter)
{
    return waiter->wake;
}

enum approval approvals_collect(struct approvals *approvals, struct waiter *waiter)
{
    AUTO_LOCK(&approvals->lock);
    struct open_question *question = waiter->question;
    if (question) {
        LIST_REMOVE(waiter, link);
        waiter->approval = APPROVAL_WITHDRAWN;
        if (LIST_EMPTY(&question->waiters))
            settle(approvals, question, APPROVAL_WITHDRAWN);
    }
    approvals->waiter_count--;
    enum approval approval = waiter->approval;
    fd_close(&waiter->wake);
    free(waiter);
    return approval;
}

void approvals_attach(struct approvals *approvals, struct watcher *watcher)
{
    approvals->is_in_use = true;
    AUTO_LOCK(&approvals->lock);
    approvals->answerer_count++;
    for (struct open_question *question = TAILQ_FIRST(&approvals->open); question;
         question = TAILQ_NEXT(question, link))
        feed_publish(approvals->feed, watcher, OPERATOR_QUESTION, &question->message);
}

void approvals_detach(struct approvals *approvals)
{
    AUTO_LOCK(&approvals->lock);
    if (--approvals->answerer_count == 0)
        settle_all(approvals, NULL, APPROVAL_UNWATCHED);
}

void approvals_answer(struct approvals *approvals, int64_t id, enum approval approval, bool is_wide)
{
    AUTO_LOCK(&approvals->lock);
    struct open_question *question = TAILQ_FIRST(&approvals->open);
    while (question && question->id != id)
        question = TAILQ_NEXT(question, link);
    if (question && approval > APPROVAL_ONCE && approvals->answer_count < LASTING_ANSWERS_MAX) {
        const struct approval_key *key = &question->key;
        struct lasting_answer *answer = ARRAY_APPEND(approvals->answers, approvals->answer_count);
        *answer =
            (struct lasting_answer){ prefix_of(key, is_wide ? key->wide_len : key->narrow_len),
                                     approval };
        settle_all(approvals, &answer->prefix, approval);
    } else if (question) {
        settle(approvals, question, approval_permits(approval) ? APPROVAL_ONCE : APPROVAL_DENIED);
    }
}

int approvals_expire_ms(struct approvals *approvals)
{
    int64_t now_ms = clock_monotonic_ms();
    AUTO_LOCK(&approvals->lock);
    struct open_question *oldest;
    while ((oldest = TAILQ_FIRST(&approvals->open)) && oldest->deadline_ms <= now_ms)
        settle(approvals, oldest, APPROVAL_TIMED_OUT);
    return oldest ? (int)(oldest->deadline_ms - now_ms) : -1;
}

void approvals_forget_always(struct approvals *approvals)
{
    AUTO_LOCK(&approvals->lock);
    size_t kept = 0;
    for (size_t i = 0; i < approvals->answer_count; i++) {
        if (approvals->answers[i].approval == APPROVAL_ALWAYS)
            buffer_done(&approvals->answers[i].prefix);
        else
            approvals->answers[kept++] = approvals->answers[i];
    }
    approvals->answer_count = kept;
}

void approvals_end(struct approvals *approvals)
{
    AUTO_LOCK(&approvals->lock);
    approvals->has_ended = true;
    settle_all(approvals, NULL, APPROVAL_WITHDRAWN);
}
