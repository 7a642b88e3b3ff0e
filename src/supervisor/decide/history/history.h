/* The events that temporal rules can observe, in SQLite. An appended event survives SIGKILL at
 * once, and a power cut after the next sync, which is at most a second away. */
#pragma once

#include "lib/base/error.h"
#include "policy/event.h"

struct history;
struct monitor;

/* How far the latest event may be ahead of the clock. */
#define HISTORY_CLOCK_LEAD_MAX_NS (SECOND_NS * 5 * 60)

enum {
    HISTORY_FOLD_INTERVAL = 4096 /* events; a start takes again only those since the last fold */
};

/* Opens or creates the history. A file that this or the first history_serve() refuses is left
 * untouched. */
int history_open(const char *path, bool record_is_committed, size_t fold_interval,
                 struct history **ret_history, struct error *err) MUST_CHECK;
/* Matches the rules of a new monitor with those that were served last, and gives it the events that
 * they can still see. From then on, append only what it has observed. Each rule that starts empty
 * gets a line in `notices`, and *ret_time_ns is the time of the latest event. */
int history_serve(struct history *history, struct monitor *monitor, int64_t now_ns,
                  struct strings *notices, int64_t *ret_time_ns, struct error *err) MUST_CHECK;
/* Drops what has expired, and syncs. Accepts NULL. */
void history_close(struct history *history, int64_t now_ns);

/* Calls must not overlap. These two return NULL or what went wrong, and a failure is final. */
const char *history_append(struct history *history, const struct stored_event *event) MUST_CHECK;
/* Makes every event that was appended before the call durable. Any thread may call it. */
const char *history_sync(struct history *history) MUST_CHECK;
/* The earlier failure, if there was one. */
const char *history_failure(const struct history *history);
