/* The time of the latest event that the history must hold, in a small file beside it.
 *
 * SQLite takes a WAL that is missing, short or damaged for one that a crash cut off, and carries on
 * without its events. That would free every budget that they had spent. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "lib/base/error.h"

struct mark {
    char *path;
    int fd; /* -1 until the first event */
};

struct mark mark_beside(const char *history_path);
void mark_done(struct mark *mark);

/* Refuses a history whose latest event is older than the mark. */
int mark_check(const struct mark *mark, sqlite3 *db, struct error *err) MUST_CHECK;
/* Call before the latest event is deleted. */
int mark_remove(struct mark *mark, struct error *err) MUST_CHECK;

/* These return a negative errno. An event is written before it is synced. */
int mark_written(struct mark *mark, int64_t time_ns) MUST_CHECK;
int mark_synced(const struct mark *mark, int64_t time_ns) MUST_CHECK;
