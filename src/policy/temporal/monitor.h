/* The history as the temporal rules need it: each predicate keeps the events that it matched, for
 * as long as its windows reach, indexed by what it joins on. */
#pragma once

#include "policy/event.h"
#include "policy/syntax/tree.h"

struct monitor;

/* A rule that has temporal blocks. It sees no event before `first_timepoint`. */
struct monitored_rule {
    const struct rule *rule;
    int64_t first_timepoint;
    int64_t identity; /* in the archive */
    size_t table_count;
};

struct monitor *monitor_new(void) MUST_CHECK;
void monitor_free(struct monitor *monitor);

/* Compiles the rule's blocks, if it has any. All rules come before any event. */
void monitor_add_rule(struct monitor *monitor, const struct rule *rule);
struct monitored_rule *const *monitor_rules(const struct monitor *monitor, size_t *ret_count);

/* Describes some events by the values that a field, such as "input.path", can have in them. */
struct event_filter {
    bool (*may_have)(const void *context, struct slice field, struct value value);
    const void *context;
};

/* Whether some rule can observe such events; `filter` may be NULL. This reads nothing that an event
 * changes. */
bool monitor_observes(const struct monitor *monitor, struct value action, const char *kind,
                      const struct event_filter *filter);

/* Makes `event` the latest, and describes in `stored` what must be kept of it. Returns NULL, or why
 * the event could not be taken. */
const char *monitor_observe(struct monitor *monitor, const struct event *event, int64_t time_ns,
                            struct stored_event *stored) MUST_CHECK;

/* Has the patterns that stand outside every operator on the past test `event` in place of the
 * latest. The history stays as it is. Returns NULL, or why they cannot. */
const char *monitor_suppose(struct monitor *monitor, const struct event *event) MUST_CHECK;

/* Between these two calls, blocks are evaluated as at a next event, which is only supposed. The
 * first returns NULL, or why they cannot be. */
const char *monitor_look_ahead(struct monitor *monitor, const struct event *event, int64_t time_ns)
    MUST_CHECK;
void monitor_look_back(struct monitor *monitor);

/* Takes the stored events again, in order. Returns NULL, or what is wrong with this one. */
const char *monitor_restore(struct monitor *monitor, const struct stored_event *stored) MUST_CHECK;
/* Numbers later events from `timepoint` on. */
void monitor_resume(struct monitor *monitor, int64_t timepoint);

/* Whether a block holds for the request that was observed last, as a Bool. No value after a fault,
 * which *ret_error describes. */
struct value monitor_evaluate(struct monitor *monitor, const struct step *plan,
                              const struct event *request, const char **ret_error);
