/* The monitor's tables in stored form, so that a start need not take old events again.
 *
 * Now and then, the rows that each bucket has gained are folded into pages. A later monitor reads a
 * bucket's pages when a decision first needs them, and a count or a sum reads only their totals.
 * Pages follow the compiled plan: a change to which tables a block has, or to their keys and
 * columns, is a change of the history's format. */
#pragma once

#include "lib/base/buffer.h"

struct monitor;

struct archive_page {
    int64_t table; /* the `identity` of its rule, plus the table's place in that rule */
    struct slice key;
    int64_t last_ns; /* of its last row */
    int64_t expiry_ns;
    struct slice totals;
    struct slice rows;
};

struct archive {
    /* Replaces `page` by the next of its table and key, which lasts until the next call. Leaves
     * `totals` empty if there is none. Returns NULL, or why it could not be read. */
    const char *(*read_next)(void *context, struct archive_page *page, bool wants_rows);
    void *context;
    int64_t until_ns; /* the monitor takes every later event itself */
};

void monitor_use_archive(struct monitor *monitor, struct archive archive);

/* Hands `write` the rows that are later than `since_ns`, the time of the last fold. Returns false
 * as soon as `write` does. */
bool monitor_fold(struct monitor *monitor, int64_t since_ns,
                  bool (*write)(void *context, const struct archive_page *page), void *context)
    MUST_CHECK;
