/* Gathers records into lines, and feeds them to one sink in the background. Box's records and the
 * workload's wait in separate queues. A local sink gets Box's first; a remote one gets both at
 * once. */
#pragma once

#include "supervisor/records/decision.h"
#include "supervisor/records/record.h"
#include "supervisor/records/sink.h"

struct target;

/* Takes the sink, even on failure. `name` is for warnings. `resource` is the JSON list of resource
 * attributes without its brackets, and must outlive the target. */
int target_new(struct sink *sink, const char *name, struct slice resource, struct target **ret,
               struct error *err) MUST_CHECK;

/* Each target numbers its own decision records, so that a gap always means a loss. */
void target_add(struct target *target, const struct record *record);
/* Adds a permitted read, which must have details, to a record that lists paths. */
void target_fold(struct target *target, const struct decision_record *read, struct trace_ids *ids);
/* Adds a line of the workload's. A local sink has written it when this returns. */
void target_relay(struct target *target, const struct export_line *line);

/* Starts the last flush, so that several targets can flush at once. A remote sink has until
 * `deadline_ms` on the monotonic clock. */
void target_begin_closing(struct target *target, int64_t deadline_ms);
/* Waits for that flush, warns of what was lost, and frees the target. */
void target_close(struct target *target);
