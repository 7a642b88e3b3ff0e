/* The events that temporal rules can observe, in SQLite. An appended event survives SIGKILL at
 * once, and a power cut after the next sync, which is at most a second away. */
#pragma once

#include "lib/base/error.h"
#include "policy/event.h"

struct history;
struct monitor;

/* How far the latest event may be ahead of the clock. */
#define HISTORY_CLOCK_LEAD_MAX_NS (SECOND_NS * 5 * 60)

/* Opens or creates the history, matches the monitor's rules with those of the last run, and gives
 * it the events that they can still see. *ret_time_ns is that of the latest. It writes only if the
 * temporal rules have changed, and leaves a file that it refuses untouched. */
int history_open(const char *path, bool record_is_committed, struct monitor *monitor,
                 int64_t now_ns, struct history **ret_history, int64_t *ret_time_ns,
                 struct error *err) MUST_CHECK;
/* Drops what has expired, and syncs. Accepts NULL. */
void history_close(struct history *history, int64_t now_ns);

/* Calls must not overlap. These two return NULL or what went wrong, and a failure is final. */
const char *history_append(struct history *history, const struct stored_event *event) MUST_CHECK;
/* Makes every event that was appended before the call durable. Any thread may call it. */
const char *history_sync(struct history *history) MUST_CHECK;
/* The earlier failure, if there was one. */
const char *history_failure(const struct history *history);
