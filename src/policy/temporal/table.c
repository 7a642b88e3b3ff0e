#include "policy/temporal/table.h"

#include "lib/base/memory.h"

enum {
    SHORT_KEY_BYTES = 256
};

static void release_tuple(struct table *table, struct bucket *bucket, struct tuple *tuple)
{
    if (!tuple || --tuple->references > 0)
        return;
    bucket->tuple_count--;
    bucket->tuple_total -= tuple->amount;
    *table->bytes_used -= sizeof(*tuple) + tuple->entry.key.len;
    map_remove(&table->tuples, &tuple->entry);
    free(tuple);
}

/* One map holds the tuples of all buckets, so a tuple's key starts with its bucket's address. */
static struct tuple *retain_tuple(struct table *table, struct bucket *bucket, struct slice columns,
                                  int64_t amount)
{
    uintptr_t address = (uintptr_t)bucket;
    size_t len = sizeof(address) + columns.len;
    uint8_t short_key[SHORT_KEY_BYTES];
    AUTO_FREE uint8_t *long_key = len > sizeof(short_key) ? memory_resize(NULL, len, 1) : NULL;
    uint8_t *key = long_key ? long_key : short_key;
    memcpy(key, &address, sizeof(address));
    memcpy(&key[sizeof(address)], columns.ptr, columns.len);

    struct tuple *tuple = map_find(&table->tuples, slice_of(key, len));
    if (!tuple) {
        tuple = memory_zeroed(1, sizeof(*tuple) + len);
        memcpy(tuple->key, key, len);
        tuple->columns = slice_of(&tuple->key[sizeof(address)], columns.len);
        tuple->amount = amount;
        map_insert(&table->tuples, &tuple->entry, slice_of(tuple->key, len));
        bucket->tuple_count++;
        bucket->tuple_total += amount;
        *table->bytes_used += sizeof(*tuple) + len;
    }
    tuple->references++;
    return tuple;
}

static void unlink_bucket(struct table *table, struct bucket *bucket)
{
    *(bucket->older ? &bucket->older->newer : &table->oldest) = bucket->newer;
    *(bucket->newer ? &bucket->newer->older : &table->newest) = bucket->older;
}

static void link_as_newest(struct table *table, struct bucket *bucket)
{
    bucket->older = table->newest;
    bucket->newer = NULL;
    *(table->newest ? &table->newest->newer : &table->oldest) = bucket;
    table->newest = bucket;
}

/* Moves the rows that still matter to the front, and leaves as much room again. */
static void repack(struct table *table, struct bucket *bucket)
{
    size_t count = 0;
    for (size_t i = bucket->first; i < bucket->end; i++) {
        if (row_is_superseded(table, &bucket->rows[i]))
            release_tuple(table, bucket, bucket->rows[i].tuple);
        else
            bucket->rows[count++] = bucket->rows[i];
    }
    *table->bytes_used -= bucket->capacity * sizeof(struct table_row);
    bucket->first = 0;
    bucket->end = count;
    bucket->capacity = count ? 2 * count : 1;
    bucket->rows = memory_resize(bucket->rows, bucket->capacity, sizeof(struct table_row));
    *table->bytes_used += bucket->capacity * sizeof(struct table_row);
}

void table_drop(struct table *table, struct bucket *bucket)
{
    for (size_t i = bucket->first; i < bucket->end; i++)
        release_tuple(table, bucket, bucket->rows[i].tuple);
    *table->bytes_used -=
        sizeof(*bucket) + bucket->entry.key.len + bucket->capacity * sizeof(struct table_row);
    unlink_bucket(table, bucket);
    map_remove(&table->buckets, &bucket->entry);
    free(bucket->rows);
    free(bucket);
}

static bool has_expired(const struct table *table, const struct table_row *row, int64_t now_ns)
{
    return now_ns - row->at.time_ns > table->horizon_ns;
}

static bool has_wholly_expired(const struct table *table, const struct bucket *bucket,
                               int64_t now_ns)
{
    return has_expired(table, &bucket->rows[bucket->end - 1], now_ns);
}

/* Returns the bucket, or NULL if that was all of it. */
static struct bucket *drop_expired_rows(struct table *table, struct bucket *bucket, int64_t now_ns)
{
    if (has_wholly_expired(table, bucket, now_ns)) {
        table_drop(table, bucket);
        return NULL;
    }
    while (has_expired(table, &bucket->rows[bucket->first], now_ns))
        release_tuple(table, bucket, bucket->rows[bucket->first++].tuple);
    if (bucket->end - bucket->first < bucket->capacity / 8)
        repack(table, bucket);
    return bucket;
}

struct bucket *table_find(struct table *table, struct slice key, int64_t now_ns)
{
    while (table->oldest && has_wholly_expired(table, table->oldest, now_ns))
        table_drop(table, table->oldest);
    struct bucket *bucket = table->newest;
    if (bucket && !slice_equal(bucket->entry.key, key))
        bucket = map_find(&table->buckets, key);
    return bucket ? drop_expired_rows(table, bucket, now_ns) : NULL;
}

void table_sweep(struct table *table, int64_t now_ns)
{
    for (struct bucket *bucket = table->oldest, *newer; bucket; bucket = newer) {
        newer = bucket->newer;
        drop_expired_rows(table, bucket, now_ns);
    }
}

void table_add(struct table *table, struct slice key, struct slice columns, int64_t amount,
               struct point at)
{
    struct bucket *bucket = table_find(table, key, at.time_ns);
    if (bucket) {
        unlink_bucket(table, bucket);
    } else {
        bucket = memory_zeroed(1, sizeof(*bucket) + key.len);
        memcpy(bucket->key, key.ptr, key.len);
        map_insert(&table->buckets, &bucket->entry, slice_of(bucket->key, key.len));
        *table->bytes_used += sizeof(*bucket) + key.len;
    }
    link_as_newest(table, bucket);
    bucket->has_grown = true;

    if (table->keeps_latest_only && columns.len == 0)
        bucket->end = 0;
    if (bucket->end == bucket->capacity)
        repack(table, bucket);
    struct tuple *tuple = columns.len ? retain_tuple(table, bucket, columns, amount) : NULL;
    if (tuple)
        tuple->latest_timepoint = at.timepoint;
    bucket->rows[bucket->end++] = (struct table_row){ at, tuple, bucket->total };
    bucket->total += amount;
}

static bool precedes(const struct table_row *row, struct point limit)
{
    return row->at.timepoint < limit.timepoint || row->at.time_ns < limit.time_ns;
}

size_t bucket_seek(const struct bucket *bucket, struct point limit)
{
    size_t low = bucket->first, high = bucket->end;
    if (!precedes(&bucket->rows[low], limit))
        return low;
    if (precedes(&bucket->rows[high - 1], limit))
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (precedes(&bucket->rows[middle], limit))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void table_done(struct table *table)
{
    while (table->oldest)
        table_drop(table, table->oldest);
    map_done(&table->buckets);
    map_done(&table->tuples);
}
