#include "supervisor/records/target.h"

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

struct target {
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

static void count_loss(struct target *target, const struct batch *batch, uint64_t count,
                       const char *cause)
{
    *(batch->is_relayed ? &target->losses.relayed : &target->losses.own[batch->signal]) += count;
    if (!target->losses.first_cause)
        target->losses.first_cause = string_copy(cause);
}

static struct backlog *backlog_of(struct target *target, const struct batch *batch)
{
    return batch->is_relayed ? &target->relayed : &target->own;
}

static bool is_full(const struct target *target, const struct backlog *backlog)
{
    return backlog->bytes >= target->sink->type->backlog_bytes_max;
}

static void enqueue(struct target *target, struct batch *batch)
{
    struct backlog *backlog = backlog_of(target, batch);
    if (!target->sink->type->is_local && is_full(target, backlog)) {
        count_loss(target, batch, batch->count, "the collector did not keep up");
        batch_free(batch);
        return;
    }
    STAILQ_INSERT_TAIL(&backlog->batches, batch, link);
    backlog->bytes += batch->text.len;
    pthread_cond_broadcast(&target->has_work);
}

static void seal(struct target *target, enum otlp_signal signal)
{
    struct batch *batch = take_ptr(&target->filling[signal]);
    if (!batch)
        return;
    emit_literal(&batch->text, "]}]}]}\n");
    enqueue(target, batch);
}

static void seal_all(struct target *target)
{
    folds_finish(&target->folds);
    seal(target, OTLP_LOGS);
    seal(target, OTLP_TRACES);
    target->seal_at_ms = NEVER;
}

static struct batch *begin_line(struct target *target, enum otlp_signal signal)
{
    struct batch *batch = batch_new(signal);
    (void)buffer_reserve(&batch->text, target->sink->type->batch_bytes + BATCH_SLACK_BYTES);
    buffer_printf(&batch->text, "{\"%s\":[{\"resource\":{\"attributes\":[%.*s]},\"%s\":[",
                  otlp_names(signal)->resources, (int)target->resource.len, target->resource.ptr,
                  otlp_names(signal)->scopes);
    return batch;
}

static void add_item(struct target *target, enum otlp_signal signal, const struct record *record,
                     uint64_t sequence)
{
    if (!target->filling[signal])
        target->filling[signal] = begin_line(target, signal);
    struct batch *batch = target->filling[signal];
    const char *scope = record_scope(record->kind);
    if (batch->scope == scope)
        emit_literal(&batch->text, ",");
    else
        buffer_printf(&batch->text, "%s{\"scope\":{\"name\":\"%s\"},\"%s\":[",
                      batch->scope ? "]}," : "", scope, otlp_names(signal)->items);
    batch->scope = scope;
    batch->count++;
    (signal == OTLP_LOGS ? record_write_log : record_write_span)(record, sequence, &batch->text);
    if (batch->text.len >= target->sink->type->batch_bytes)
        seal(target, signal);
}

static void add_record(void *context, const struct record *record)
{
    struct target *target = context;
    uint64_t sequence = record->kind == RECORD_KIND_CONTROL ? 0 : ++target->last_sequence;
    add_item(target, OTLP_LOGS, record, sequence);
    if (record_has_span(record))
        add_item(target, OTLP_TRACES, record, sequence);
}

static void lock_for_adding(struct target *target)
{
    pthread_mutex_lock(&target->lock);
    while (target->sink->type->is_local && is_full(target, &target->own))
        pthread_cond_wait(&target->has_progressed, &target->lock);
    if (target->seal_at_ms == NEVER) {
        target->seal_at_ms = clock_monotonic_ms() + target->sink->type->batch_delay_ms;
        pthread_cond_broadcast(&target->has_work);
    }
}

void target_add(struct target *target, const struct record *record)
{
    lock_for_adding(target);
    /* What was read before a command or a request is listed before it. */
    if (!record->concerns_a_file)
        folds_finish(&target->folds);
    add_record(target, record);
    pthread_mutex_unlock(&target->lock);
}

void target_fold(struct target *target, const struct decision_record *read, struct trace_ids *ids)
{
    lock_for_adding(target);
    folds_add(&target->folds, read, ids);
    pthread_mutex_unlock(&target->lock);
}

void target_relay(struct target *target, const struct export_line *line)
{
    struct batch *batch = batch_new(line->signal);
    batch->is_relayed = true;
    batch->count = 1;
    buffer_append(&batch->text, line->text.ptr, line->text.len);

    pthread_mutex_lock(&target->lock);
    /* What Box recorded earlier stays earlier, and box_started first. */
    if (target->sink->type->is_local)
        seal_all(target);
    enqueue(target, batch);
    while (target->sink->type->is_local && target->relayed.bytes > 0)
        pthread_cond_wait(&target->has_progressed, &target->lock);
    pthread_mutex_unlock(&target->lock);
}

static void wait_until(struct target *target, pthread_cond_t *condition, int64_t deadline_ms)
{
    struct timespec deadline = { deadline_ms / 1000, deadline_ms % 1000 * 1000000 };
    if (deadline_ms == NEVER)
        pthread_cond_wait(condition, &target->lock);
    else
        pthread_cond_clockwait(condition, &target->lock, CLOCK_MONOTONIC, &deadline);
}

static bool is_due(int64_t time_ms)
{
    return time_ms != NEVER && clock_monotonic_ms() >= time_ms;
}

/* Returns whether to send a line again, once that is due. Meanwhile the backlog takes the rest. */
static bool wait_to_resend(struct target *target, const struct shortfall *shortfall,
                           int64_t backoff_ms, int64_t give_up_at_ms)
{
    /* Boxes that were turned away together do not come back together. */
    int64_t jitter_ms = clock_wall_ns() / 1000 % (backoff_ms / 2);
    int64_t due_ms = clock_monotonic_ms() + MAX(shortfall->wait_ms, backoff_ms + jitter_ms);
    while (shortfall->resend != RESEND_NEVER && due_ms < give_up_at_ms) {
        if (target->is_closing &&
            (shortfall->resend != RESEND_WHEN_DUE || due_ms >= target->close_at_ms))
            return false;
        if (is_due(due_ms))
            return true;
        wait_until(target, &target->has_work, due_ms);
    }
    return false;
}

static void deliver_first(struct target *target, struct backlog *backlog, struct error *err)
{
    struct batch *batch = STAILQ_FIRST(&backlog->batches);
    STAILQ_REMOVE_HEAD(&backlog->batches, link);
    struct export_line line = { batch->signal, buffer_slice(&batch->text) };

    int64_t give_up_at_ms = clock_monotonic_ms() + RESENDING_MS_MAX;
    for (int64_t backoff_ms = FIRST_BACKOFF_MS;; backoff_ms = MIN(2 * backoff_ms, BACKOFF_MS_MAX)) {
        struct shortfall shortfall = { 0 };
        pthread_mutex_unlock(&target->lock);
        int r =
            target->sink->type->deliver(target->sink, &line, batch->is_relayed, &shortfall, err);
        pthread_mutex_lock(&target->lock);
        if (r < 0 && wait_to_resend(target, &shortfall, backoff_ms, give_up_at_ms))
            continue;
        if (r < 0)
            count_loss(target, batch, MIN(shortfall.rejected_count ?: UINT64_MAX, batch->count),
                       err->text);
        break;
    }
    batch_free(batch);
    backlog->bytes -= line.text.len;
    if (target->sink->type->settle)
        target->settle_at_ms = clock_monotonic_ms() + SETTLE_DELAY_MS;
    pthread_cond_broadcast(&target->has_progressed);
}

static void settle(struct target *target)
{
    target->settle_at_ms = NEVER;
    pthread_mutex_unlock(&target->lock);
    target->sink->type->settle(target->sink);
    pthread_mutex_lock(&target->lock);
}

static void *finish_thread(struct target *target)
{
    target->finished_count++;
    pthread_cond_broadcast(&target->has_progressed);
    pthread_mutex_unlock(&target->lock);
    return NULL;
}

static void *run(void *argument)
{
    struct target *target = argument;
    struct error err;
    pthread_mutex_lock(&target->lock);
    for (;;) {
        if (target->is_closing || is_due(target->seal_at_ms))
            seal_all(target);
        if (!STAILQ_EMPTY(&target->own.batches))
            deliver_first(target, &target->own, &err);
        else if (target->sink->type->is_local && !STAILQ_EMPTY(&target->relayed.batches))
            deliver_first(target, &target->relayed, &err);
        else if (target->is_closing)
            break;
        else if (is_due(target->settle_at_ms))
            settle(target);
        else
            wait_until(target, &target->has_work,
                       target->seal_at_ms != NEVER ? target->seal_at_ms : target->settle_at_ms);
    }
    return finish_thread(target);
}

/* A collector may sit on a line of the workload's for longer than the last flush lasts. */
static void *run_relayed(void *argument)
{
    struct target *target = argument;
    struct error err;
    pthread_mutex_lock(&target->lock);
    for (;;) {
        if (!STAILQ_EMPTY(&target->relayed.batches))
            deliver_first(target, &target->relayed, &err);
        else if (target->is_closing)
            return finish_thread(target);
        else
            wait_until(target, &target->has_work, NEVER);
    }
}

static int start_thread(struct target *target, void *(*body)(void *))
{
    int r = thread_start(&target->threads[target->thread_count], body, target);
    target->thread_count += r == 0;
    return r;
}

static void target_free(struct target *target)
{
    target->sink->type->free(target->sink);
    free(target->losses.first_cause);
    free(target->name);
    free(target);
}

int target_new(struct sink *sink, const char *name, struct slice resource, struct target **ret,
               struct error *err)
{
    struct target *target = NEW(struct target);
    *target = (struct target){ .sink = sink,
                               .name = string_copy(name),
                               .resource = resource,
                               .folds = { .finish = add_record, .context = target },
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .has_work = PTHREAD_COND_INITIALIZER,
                               .has_progressed = PTHREAD_COND_INITIALIZER };
    STAILQ_INIT(&target->own.batches);
    STAILQ_INIT(&target->relayed.batches);
    int r = start_thread(target, run);
    if (r == 0 && !sink->type->is_local)
        r = start_thread(target, run_relayed);
    if (r < 0) {
        target_begin_closing(target, clock_monotonic_ms());
        target_close(target);
        return error_system(err, r, "cannot start a thread");
    }
    *ret = target;
    return 0;
}

void target_begin_closing(struct target *target, int64_t deadline_ms)
{
    pthread_mutex_lock(&target->lock);
    target->is_closing = true;
    target->close_at_ms = deadline_ms;
    pthread_cond_broadcast(&target->has_work);
    pthread_mutex_unlock(&target->lock);
}

static void add_count(struct buffer *list, uint64_t count, const char *noun)
{
    if (count > 0)
        buffer_printf(list, "%s%" PRIu64 " %s%s", list->len ? ", " : "", count, noun,
                      count == 1 ? "" : "s");
}

static void report_losses(const struct target *target)
{
    AUTO_BUFFER struct buffer list = buffer_with_limit(KIB);
    add_count(&list, target->losses.own[OTLP_LOGS], "record");
    add_count(&list, target->losses.own[OTLP_TRACES], "span");
    add_count(&list, target->losses.relayed, "agent export");
    if (list.len > 0)
        log_warning("%s lost %s: %s", target->name, buffer_string(&list),
                    target->losses.first_cause);
}

void target_close(struct target *target)
{
    if (!target->sink->type->is_local) {
        pthread_mutex_lock(&target->lock);
        while (target->finished_count < target->thread_count && !is_due(target->close_at_ms))
            wait_until(target, &target->has_progressed, target->close_at_ms);
        pthread_mutex_unlock(&target->lock);
        target->sink->type->interrupt(target->sink);
    }
    for (size_t i = 0; i < target->thread_count; i++)
        pthread_join(target->threads[i], NULL);
    report_losses(target);
    target_free(target);
}
