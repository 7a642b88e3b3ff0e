/* The events that one predicate matched, in buckets by the values that it joins on. A bucket keeps
 * its rows in order with running totals, so a count or a sum over a window needs only its ends. */
#pragma once

#include "policy/map.h"

typedef __int128 wide_sum __attribute__((aligned(8)));

struct point {
    int64_t timepoint;
    int64_t time_ns;
};

/* The encoded values of a row's variables, shared by the rows of a bucket that have the same. */
struct tuple {
    struct map_entry entry;
    struct slice columns;
    size_t references;
    int64_t latest_timepoint;
    int64_t amount;
    uint8_t key[];
};

struct table_row {
    struct point at;
    struct tuple *tuple; /* NULL if the predicate has no variables */
    wide_sum total_before;
};

struct row_totals {
    int64_t count;
    wide_sum sum;
};

struct bucket {
    struct map_entry entry;
    struct bucket *older, *newer; /* by when they last grew */
    struct table_row *rows;       /* live from `first` to `end` */
    size_t first, end, capacity;
    wide_sum total;
    size_t tuple_count;
    wide_sum tuple_total;
    bool has_grown;           /* since the last fold */
    bool is_recalled;         /* it has the archive's rows too */
    struct row_totals unread; /* of the archive's later pages, in a source's `edge` */
    uint8_t key[];
};

struct table {
    int64_t horizon_ns;
    bool keeps_latest_only; /* of the rows that have the same tuple */
    size_t *bytes_used;     /* shared by all tables */
    struct map buckets, tuples;
    struct bucket *oldest, *newest;
};

void table_done(struct table *table);

/* `amount` is what a sum adds up, and must follow from `columns`. */
void table_add(struct table *table, struct slice key, struct slice columns, int64_t amount,
               struct point at);

/* The bucket, without the rows that are past the horizon; NULL if none is left. */
struct bucket *table_find(struct table *table, struct slice key, int64_t now_ns);
void table_drop(struct table *table, struct bucket *bucket);

/* Drops every expired row. The other functions drop only those that they come across. */
void table_sweep(struct table *table, int64_t now_ns);

/* The index of the first row that is at or after `limit` in both timepoint and time. */
size_t bucket_seek(const struct bucket *bucket, struct point limit);

static inline wide_sum bucket_total_before(const struct bucket *bucket, size_t index)
{
    return index == bucket->end ? bucket->total : bucket->rows[index].total_before;
}

static inline bool row_is_superseded(const struct table *table, const struct table_row *row)
{
    return table->keeps_latest_only && row->tuple &&
           row->tuple->latest_timepoint != row->at.timepoint;
}
