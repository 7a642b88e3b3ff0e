#include "policy/codec.h"
#include "policy/temporal/plan.h"

enum {
    PAGE_ROWS_MAX = 4096
};

#define MALFORMED "a page of the history is malformed"

void monitor_use_archive(struct monitor *monitor, struct archive archive)
{
    monitor->archive = archive;
}

static void put_number(struct buffer *out, int64_t number)
{
    value_encode(out, value_of_number(VALUE_LONG, number));
}

static bool take_number(struct monitor *monitor, struct slice *in, int64_t *ret)
{
    struct value value = value_decode(in, &monitor->scratch);
    *ret = value.number;
    return value.kind == VALUE_LONG;
}

/* Each row's place is given from that of the row before it. */
static struct row_totals put_rows(struct buffer *out, const struct table *table,
                                  const struct bucket *bucket, size_t first, size_t end)
{
    struct row_totals totals = { 0 };
    struct point before = { 0 };
    for (const struct table_row *row = &bucket->rows[first]; row < &bucket->rows[end]; row++) {
        if (row_is_superseded(table, row))
            continue;
        int64_t amount = row->tuple ? row->tuple->amount : 0;
        put_number(out, row->at.timepoint - before.timepoint);
        put_number(out, row->at.time_ns - before.time_ns);
        put_number(out, amount);
        value_encode(out, value_of_bytes(VALUE_STRING,
                                         row->tuple ? row->tuple->columns : slice_of_string("")));
        before = row->at;
        totals.count++;
        totals.sum += amount;
    }
    return totals;
}

static void add_rows(struct monitor *monitor, struct table *table, struct slice key,
                     struct slice rows)
{
    for (struct point at = { 0 }, step; rows.len > 0 && !monitor->fault;) {
        int64_t amount;
        struct value columns;
        if (!take_number(monitor, &rows, &step.timepoint) ||
            !take_number(monitor, &rows, &step.time_ns) || !take_number(monitor, &rows, &amount) ||
            (columns = value_decode(&rows, &monitor->scratch)).kind != VALUE_STRING ||
            step.timepoint < 0 || step.time_ns < 0) {
            monitor->fault = MALFORMED;
            return;
        }
        at = (struct point){ saturating_add(at.timepoint, step.timepoint),
                             saturating_add(at.time_ns, step.time_ns) };
        table_add(table, key, value_bytes(columns), amount, at);
    }
}

static int64_t table_identity(const struct source *source)
{
    return (int64_t)((uint64_t)source->owner->identity + source->ordinal);
}

struct page_writer {
    int64_t since_ns;
    bool (*write)(void *context, const struct archive_page *page);
    void *context;
};

static bool fold_bucket(const struct page_writer *fold, const struct source *source,
                        const struct bucket *bucket)
{
    size_t first = bucket_seek(bucket, (struct point){ INT64_MIN, fold->since_ns + 1 });
    for (size_t end; first < bucket->end; first = end) {
        end = bucket->end - first > PAGE_ROWS_MAX ? first + PAGE_ROWS_MAX : bucket->end;
        AUTO_BUFFER struct buffer rows = buffer_with_limit(UNLIMITED), totals = rows;
        struct row_totals sums = put_rows(&rows, &source->table, bucket, first, end);
        put_number(&totals, sums.count);
        put_number(&totals, (int64_t)(sums.sum >> 64));
        put_number(&totals, (int64_t)sums.sum);
        int64_t last_ns = bucket->rows[end - 1].at.time_ns;
        struct archive_page page = { table_identity(source),
                                     bucket->entry.key,
                                     last_ns,
                                     saturating_add(last_ns, source->table.horizon_ns),
                                     buffer_slice(&totals),
                                     buffer_slice(&rows) };
        if (!fold->write(fold->context, &page))
            return false;
    }
    return true;
}

static bool fold_source(const struct page_writer *fold, const struct source *source)
{
    for (struct bucket *bucket = source->table.newest; bucket && bucket->has_grown;
         bucket = bucket->older) {
        if (!fold_bucket(fold, source, bucket))
            return false;
        bucket->has_grown = false;
    }
    return true;
}

bool monitor_fold(struct monitor *monitor, int64_t since_ns,
                  bool (*write)(void *context, const struct archive_page *page), void *context)
{
    struct page_writer fold = { since_ns, write, context };
    for (size_t i = 0; i < monitor->channel_count; i++)
        for (size_t j = 0; j < monitor->channels[i]->source_count; j++)
            if (!fold_source(&fold, monitor->channels[i]->sources[j]))
                return false;
    return true;
}

/* A page to read on from: the next one is the first that still has a row in reach. */
static struct archive_page before_reach(const struct monitor *monitor, const struct source *source,
                                        struct slice key)
{
    return (struct archive_page){ .table = table_identity(source),
                                  .key = key,
                                  .last_ns = monitor->now.time_ns - source->table.horizon_ns - 1 };
}

static bool read_next(struct monitor *monitor, struct archive_page *page, bool wants_rows)
{
    const struct archive *archive = &monitor->archive;
    if (monitor->fault || !archive->read_next || page->last_ns >= archive->until_ns)
        return false;
    monitor->fault = archive->read_next(archive->context, page, wants_rows);
    return !monitor->fault && page->totals.len > 0 && page->last_ns <= archive->until_ns;
}

const struct bucket *source_recall(struct monitor *monitor, struct source *source, struct slice key)
{
    struct table *table = &source->table;
    int64_t now_ns = monitor->now.time_ns;
    struct bucket *bucket = table_find(table, key, now_ns);
    struct archive_page page = before_reach(monitor, source, key);
    if (!(bucket && bucket->is_recalled) && read_next(monitor, &page, true)) {
        /* Rows can only be added in order, so the bucket's own go in again after the pages'. */
        AUTO_BUFFER struct buffer own = buffer_with_limit(UNLIMITED);
        if (bucket) {
            put_rows(&own, table, bucket, bucket->first, bucket->end);
            table_drop(table, bucket);
        }
        do
            add_rows(monitor, table, key, page.rows);
        while (read_next(monitor, &page, true));
        /* With some pages missing, the bucket can neither be used nor be folded again. */
        monitor->lasting_fault = monitor->lasting_fault ?: monitor->fault;
        add_rows(monitor, table, key, buffer_slice(&own));
        bucket = table_find(table, key, now_ns);
    }
    if (bucket && !monitor->fault)
        bucket->is_recalled = true;
    return bucket;
}

static void add_totals(struct monitor *monitor, struct slice text, struct row_totals *totals)
{
    int64_t count, high, low;
    if (!take_number(monitor, &text, &count) || !take_number(monitor, &text, &high) ||
        !take_number(monitor, &text, &low) || count < 0 || count > PAGE_ROWS_MAX ||
        high < -PAGE_ROWS_MAX || high > PAGE_ROWS_MAX) {
        monitor->fault = MALFORMED;
        return;
    }
    totals->count += count;
    totals->sum += (wide_sum)high * ((wide_sum)1 << 64) + (uint64_t)low;
}

static void add_live_rows(const struct bucket *bucket, struct row_totals *totals)
{
    if (!bucket)
        return;
    totals->count += (int64_t)(bucket->end - bucket->first) + bucket->unread.count;
    totals->sum += bucket->total - bucket_total_before(bucket, bucket->first) + bucket->unread.sum;
}

struct row_totals source_totals(struct monitor *monitor, struct source *source, struct slice key)
{
    int64_t now_ns = monitor->now.time_ns;
    struct table *edge = &source->edge;
    struct bucket *oldest = table_find(edge, key, now_ns);
    struct archive_page page = before_reach(monitor, source, key);
    if (!oldest && read_next(monitor, &page, true)) {
        add_rows(monitor, edge, key, page.rows);
        oldest = table_find(edge, key, now_ns);
        if (!oldest)
            monitor->fault = monitor->fault ?: MALFORMED;
        while (oldest && read_next(monitor, &page, false))
            add_totals(monitor, page.totals, &oldest->unread);
        monitor->lasting_fault = monitor->lasting_fault ?: monitor->fault;
    }
    struct row_totals totals = { 0 };
    add_live_rows(oldest, &totals);
    add_live_rows(table_find(&source->table, key, now_ns), &totals);
    return totals;
}
