#include "supervisor/records/queue.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/otlp/emit.h"
#include "lib/sys/thread.h"
#include "supervisor/records/folds.h"

enum {
    SETTLE_DELAY_MS = 1000,
    BATCH_SLACK_BYTES = 8192, /* so that the record which fills a batch rarely moves it */
    FIRST_BACKOFF_MS = 100,
    BACKOFF_MS_MAX = 10000,
    RESENDING_MS_MAX = 300000, /* for one line */
    NEVER = 0,
};

struct batch {
    STAILQ_ENTRY(batch) link;
    enum otlp_signal signal;
    bool is_relayed;
    const char *scope; /* of the last item */
    uint64_t count;
    struct buffer text;
};

struct backlog {
    STAILQ_HEAD(, batch) batches;
    size_t bytes; /* including a batch that is being delivered */
};

struct losses {
    uint64_t own[OTLP_SIGNAL_COUNT];
    uint64_t relayed;
    char *first_cause;
};

struct record_queue {
    struct sink *sink;
    char *name;
    struct slice resource;
    pthread_t threads[2];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_progressed;
    struct batch *filling[OTLP_SIGNAL_COUNT];
    struct folds folds;
    uint64_t last_sequence;
    int64_t seal_at_ms, settle_at_ms;
    struct backlog own, relayed;
    struct losses losses;
    bool is_delivering; /* to a local sink, by a thread that goes on to the rest of `own` */
    bool is_closing;
    int64_t close_at_ms;
    size_t finished_count;
};

static struct batch *batch_new(enum otlp_signal signal)
{
    struct batch *batch = NEW(struct batch);
    batch->signal = signal;
    batch->text = buffer_with_limit(OTLP_LINE_BYTES_MAX);
    return batch;
}

static void batch_free(struct batch *batch)
{
    buffer_done(&batch->text);
    free(batch);
}

static void count_loss(struct record_queue *queue, const struct batch *batch, uint64_t count,
                       const char *cause)
{
    *(batch->is_relayed ? &queue->losses.relayed : &queue->losses.own[batch->signal]) += count;
    if (!queue->losses.first_cause)
        queue->losses.first_cause = string_copy(cause);
}

static struct backlog *backlog_of(struct record_queue *queue, const struct batch *batch)
{
    return batch->is_relayed ? &queue->relayed : &queue->own;
}

static bool is_full(const struct record_queue *queue, const struct backlog *backlog)
{
    return backlog->bytes >= queue->sink->type->backlog_bytes_max;
}

static void enqueue(struct record_queue *queue, struct batch *batch)
{
    struct backlog *backlog = backlog_of(queue, batch);
    if (!queue->sink->type->is_local && is_full(queue, backlog)) {
        count_loss(queue, batch, batch->count, "the collector did not keep up");
        batch_free(batch);
        return;
    }
    STAILQ_INSERT_TAIL(&backlog->batches, batch, link);
    backlog->bytes += batch->text.len;
    if (batch->is_relayed || !queue->is_delivering)
        pthread_cond_broadcast(&queue->has_work);
}

static void seal(struct record_queue *queue, enum otlp_signal signal)
{
    struct batch *batch = take_ptr(&queue->filling[signal]);
    if (!batch)
        return;
    emit_literal(&batch->text, "]}]}]}\n");
    enqueue(queue, batch);
}

static void seal_all(struct record_queue *queue)
{
    folds_finish(&queue->folds);
    seal(queue, OTLP_LOGS);
    seal(queue, OTLP_TRACES);
}

static struct batch *begin_line(struct record_queue *queue, enum otlp_signal signal)
{
    struct batch *batch = batch_new(signal);
    (void)buffer_reserve(&batch->text, queue->sink->type->batch_bytes + BATCH_SLACK_BYTES);
    buffer_printf(&batch->text, "{\"%s\":[{\"resource\":{\"attributes\":[%.*s]},\"%s\":[",
                  otlp_names(signal)->resources, (int)queue->resource.len, queue->resource.ptr,
                  otlp_names(signal)->scopes);
    return batch;
}

static void add_item(struct record_queue *queue, enum otlp_signal signal,
                     const struct record *record, uint64_t sequence)
{
    if (!queue->filling[signal])
        queue->filling[signal] = begin_line(queue, signal);
    struct batch *batch = queue->filling[signal];
    const char *scope = record_scope(record->kind);
    if (batch->scope == scope)
        emit_literal(&batch->text, ",");
    else
        buffer_printf(&batch->text, "%s{\"scope\":{\"name\":\"%s\"},\"%s\":[",
                      batch->scope ? "]}," : "", scope, otlp_names(signal)->items);
    batch->scope = scope;
    batch->count++;
    (signal == OTLP_LOGS ? record_write_log : record_write_span)(record, sequence, &batch->text);
    if (batch->text.len >= queue->sink->type->batch_bytes)
        seal(queue, signal);
}

static void add_record(void *context, const struct record *record)
{
    struct record_queue *queue = context;
    uint64_t sequence = record->kind == RECORD_KIND_CONTROL ? 0 : ++queue->last_sequence;
    add_item(queue, OTLP_LOGS, record, sequence);
    if (record_has_span(record))
        add_item(queue, OTLP_TRACES, record, sequence);
}

static void wait_until(struct record_queue *queue, pthread_cond_t *condition, int64_t deadline_ms)
{
    if (deadline_ms == NEVER)
        pthread_cond_wait(condition, &queue->lock);
    else
        thread_wait_until(condition, &queue->lock, deadline_ms);
}

static bool is_due(int64_t time_ms)
{
    return time_ms != NEVER && clock_monotonic_ms() >= time_ms;
}

/* Returns whether to send a line again, once that is due. Meanwhile the backlog takes the rest. */
static bool wait_to_resend(struct record_queue *queue, const struct shortfall *shortfall,
                           int64_t backoff_ms, int64_t give_up_at_ms)
{
    /* Boxes that were turned away together do not come back together. */
    int64_t jitter_ms = clock_wall_ns() / 1000 % (backoff_ms / 2);
    /* The clock rounds down, and a retry must not come before the collector's time. */
    int64_t due_ms = clock_monotonic_ms() + 1 + MAX(shortfall->wait_ms, backoff_ms + jitter_ms);
    while (shortfall->resend != RESEND_NEVER && due_ms < give_up_at_ms) {
        if (queue->is_closing &&
            (shortfall->resend != RESEND_WHEN_DUE || due_ms >= queue->close_at_ms))
            return false;
        if (is_due(due_ms))
            return true;
        wait_until(queue, &queue->has_work, due_ms);
    }
    return false;
}

static void deliver_first(struct record_queue *queue, struct backlog *backlog, struct error *err)
{
    struct batch *batch = STAILQ_FIRST(&backlog->batches);
    STAILQ_REMOVE_HEAD(&backlog->batches, link);
    struct export_line line = { batch->signal, buffer_slice(&batch->text) };

    int64_t give_up_at_ms = clock_monotonic_ms() + RESENDING_MS_MAX;
    for (int64_t backoff_ms = FIRST_BACKOFF_MS;; backoff_ms = MIN(2 * backoff_ms, BACKOFF_MS_MAX)) {
        struct shortfall shortfall = { 0 };
        pthread_mutex_unlock(&queue->lock);
        int r = queue->sink->type->deliver(queue->sink, &line, batch->is_relayed, &shortfall, err);
        pthread_mutex_lock(&queue->lock);
        if (r < 0 && wait_to_resend(queue, &shortfall, backoff_ms, give_up_at_ms))
            continue;
        if (r < 0)
            count_loss(queue, batch, MIN(shortfall.rejected_count ?: UINT64_MAX, batch->count),
                       err->text);
        break;
    }
    batch_free(batch);
    backlog->bytes -= line.text.len;
    if (queue->sink->type->settle)
        queue->settle_at_ms = clock_monotonic_ms() + SETTLE_DELAY_MS;
    pthread_cond_broadcast(&queue->has_progressed);
}

/* A local sink has every log record when this returns. A span only repeats one, so it can wait. */
static void write_through(struct record_queue *queue)
{
    struct error err;
    while (queue->is_delivering)
        wait_until(queue, &queue->has_progressed, NEVER);
    queue->is_delivering = true;
    folds_finish(&queue->folds);
    seal(queue, OTLP_LOGS);
    while (!STAILQ_EMPTY(&queue->own.batches))
        deliver_first(queue, &queue->own, &err);
    queue->is_delivering = false;
}

static void lock_for_adding(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->sink->type->is_local && is_full(queue, &queue->own))
        pthread_cond_wait(&queue->has_progressed, &queue->lock);
    if (queue->seal_at_ms == NEVER) {
        queue->seal_at_ms = clock_monotonic_ms() + queue->sink->type->batch_delay_ms;
        pthread_cond_broadcast(&queue->has_work);
    }
}

void record_queue_add(struct record_queue *queue, const struct record *record)
{
    lock_for_adding(queue);
    /* What was read before a command or a request is listed before it. */
    if (!record->concerns_a_file)
        folds_finish(&queue->folds);
    add_record(queue, record);
    /* SIGKILL can then lose only what would cost a system call for each file. */
    if (queue->sink->type->is_local &&
        !(record->concerns_a_file && record->kind == RECORD_KIND_PERMIT))
        write_through(queue);
    pthread_mutex_unlock(&queue->lock);
}

void record_queue_fold(struct record_queue *queue, const struct decision_record *read,
                       struct trace_ids *ids)
{
    lock_for_adding(queue);
    folds_add(&queue->folds, read, ids);
    pthread_mutex_unlock(&queue->lock);
}

void record_queue_relay(struct record_queue *queue, const struct export_line *line)
{
    struct batch *batch = batch_new(line->signal);
    batch->is_relayed = true;
    batch->count = 1;
    buffer_append(&batch->text, line->text.ptr, line->text.len);

    AUTO_LOCK(&queue->lock);
    /* What Box recorded earlier stays earlier, and box_started first. */
    if (queue->sink->type->is_local)
        seal_all(queue);
    enqueue(queue, batch);
    while (queue->sink->type->is_local && queue->relayed.bytes > 0)
        pthread_cond_wait(&queue->has_progressed, &queue->lock);
}

static void settle(struct record_queue *queue)
{
    queue->settle_at_ms = NEVER;
    pthread_mutex_unlock(&queue->lock);
    queue->sink->type->settle(queue->sink);
    pthread_mutex_lock(&queue->lock);
}

static void *finish_thread(struct record_queue *queue)
{
    queue->finished_count++;
    pthread_cond_broadcast(&queue->has_progressed);
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

static void *run(void *argument)
{
    struct record_queue *queue = argument;
    struct error err;
    pthread_mutex_lock(&queue->lock);
    for (;;) {
        while (queue->is_delivering)
            wait_until(queue, &queue->has_progressed, NEVER);
        if (queue->is_closing || is_due(queue->seal_at_ms)) {
            seal_all(queue);
            queue->seal_at_ms = NEVER;
        }
        bool is_local = queue->sink->type->is_local;
        struct backlog *backlog =
            is_local && STAILQ_EMPTY(&queue->own.batches) ? &queue->relayed : &queue->own;
        if (!STAILQ_EMPTY(&backlog->batches)) {
            queue->is_delivering = is_local;
            deliver_first(queue, backlog, &err);
            queue->is_delivering = false;
        } else if (queue->is_closing) {
            break;
        } else if (is_due(queue->settle_at_ms)) {
            settle(queue);
        } else {
            wait_until(queue, &queue->has_work,
                       queue->seal_at_ms != NEVER ? queue->seal_at_ms : queue->settle_at_ms);
        }
    }
    return finish_thread(queue);
}

/* A collector may sit on a line of the workload's for longer than the last flush lasts. */
static void *run_relayed(void *argument)
{
    struct record_queue *queue = argument;
    struct error err;
    pthread_mutex_lock(&queue->lock);
    for (;;) {
        if (!STAILQ_EMPTY(&queue->relayed.batches))
            deliver_first(queue, &queue->relayed, &err);
        else if (queue->is_closing)
            return finish_thread(queue);
        else
            wait_until(queue, &queue->has_work, NEVER);
    }
}

static int start_thread(struct record_queue *queue, void *(*body)(void *))
{
    int r = thread_start(&queue->threads[queue->thread_count], body, queue);
    queue->thread_count += r == 0;
    return r;
}

static void record_queue_free(struct record_queue *queue)
{
    queue->sink->type->free(queue->sink);
    free(queue->losses.first_cause);
    free(queue->name);
    free(queue);
}

int record_queue_new(struct sink *sink, const char *name, struct slice resource,
                     struct record_queue **ret, struct error *err)
{
    struct record_queue *queue = NEW(struct record_queue);
    *queue = (struct record_queue){ .sink = sink,
                                    .name = string_copy(name),
                                    .resource = resource,
                                    .folds = { .finish = add_record, .context = queue },
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .has_work = PTHREAD_COND_INITIALIZER,
                                    .has_progressed = PTHREAD_COND_INITIALIZER };
    STAILQ_INIT(&queue->own.batches);
    STAILQ_INIT(&queue->relayed.batches);
    int r = start_thread(queue, run);
    if (r == 0 && !sink->type->is_local)
        r = start_thread(queue, run_relayed);
    if (r < 0) {
        record_queue_begin_closing(queue, clock_monotonic_ms());
        record_queue_close(queue);
        return error_system(err, r, "cannot start a thread");
    }
    *ret = queue;
    return 0;
}

void record_queue_flush(struct record_queue *queue)
{
    if (!queue->sink->type->is_local)
        return;
    AUTO_LOCK(&queue->lock);
    write_through(queue);
}

void record_queue_begin_closing(struct record_queue *queue, int64_t deadline_ms)
{
    AUTO_LOCK(&queue->lock);
    queue->is_closing = true;
    queue->close_at_ms = deadline_ms;
    pthread_cond_broadcast(&queue->has_work);
}

static void add_count(struct buffer *list, uint64_t count, const char *noun)
{
    if (count > 0)
        buffer_printf(list, "%s%" PRIu64 " %s%s", list->len ? ", " : "", count, noun,
                      count == 1 ? "" : "s");
}

static void report_losses(const struct record_queue *queue)
{
    AUTO_BUFFER struct buffer list = buffer_with_limit(KIB);
    add_count(&list, queue->losses.own[OTLP_LOGS], "record");
    add_count(&list, queue->losses.own[OTLP_TRACES], "span");
    add_count(&list, queue->losses.relayed, "agent export");
    if (list.len > 0)
        log_warning("%s lost %s: %s", queue->name, buffer_string(&list), queue->losses.first_cause);
}

void record_queue_close(struct record_queue *queue)
{
    if (!queue->sink->type->is_local) {
        pthread_mutex_lock(&queue->lock);
        while (queue->finished_count < queue->thread_count && !is_due(queue->close_at_ms))
            wait_until(queue, &queue->has_progressed, queue->close_at_ms);
        pthread_mutex_unlock(&queue->lock);
        queue->sink->type->interrupt(queue->sink);
    }
    for (size_t i = 0; i < queue->thread_count; i++)
        pthread_join(queue->threads[i], NULL);
    report_losses(queue);
    record_queue_free(queue);
}
