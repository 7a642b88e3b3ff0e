/* The part of the history that has been folded into pages, which a start does not read. */
#pragma once

#include <sqlite3.h>

#include "lib/base/error.h"
#include "policy/temporal/archive.h"

/* Zero it and set `db`. */
struct pages {
    sqlite3 *db;
    int64_t until_ns; /* the time of the last event that they cover; 0 before the first fold */
    sqlite3_stmt *next, *insert;
    struct buffer totals, rows;
    struct error failure;
};

void pages_done(struct pages *pages);

/* Finds `until_ns`. */
int pages_open(struct pages *pages, struct error *err) MUST_CHECK;
/* What a monitor reads them through. */
struct archive pages_archive(struct pages *pages);

/* These return whether SQLite succeeded. A fold replaces all events but the latest, which is at
 * `latest_ns`, in one transaction. The monitor must have taken them all. */
bool pages_fold(struct pages *pages, struct monitor *monitor, int64_t latest_ns) MUST_CHECK;
/* Deletes every page and every event. */
bool pages_clear(struct pages *pages) MUST_CHECK;
bool pages_drop_expired(struct pages *pages, int64_t now_ns) MUST_CHECK;
