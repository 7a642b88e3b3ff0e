/* Gathers records into lines, and feeds them to one sink in the background. Box's records and the
 * workload's wait in separate lists. A local sink gets Box's first; a remote one gets both at
 * once. */
#pragma once

#include "supervisor/records/decision.h"
#include "supervisor/records/record.h"
#include "supervisor/records/sink.h"

struct record_queue;

/* Takes the sink, even on failure. `name` is for warnings. `resource` is the JSON list of resource
 * attributes without its brackets, and must outlive the queue. */
int record_queue_new(struct sink *sink, const char *name, struct slice resource,
                     struct record_queue **ret, struct error *err) MUST_CHECK;

/* Each queue numbers its own decision records, so that a gap always means a loss. A local sink has
 * written the record when this returns, unless it is a permit for a file. */
void record_queue_add(struct record_queue *queue, const struct record *record);
/* Adds a permitted read, which must have details, to a record that lists paths. */
void record_queue_fold(struct record_queue *queue, const struct decision_record *read,
                       struct trace_ids *ids);
/* Adds a line of the workload's. A local sink has written it when this returns. */
void record_queue_relay(struct record_queue *queue, const struct export_line *line);

/* Has a local sink write the records that have been added. */
void record_queue_flush(struct record_queue *queue);

/* Starts the last flush, so that several queues can flush at once. A remote sink has until
 * `deadline_ms` on the monotonic clock. */
void record_queue_begin_closing(struct record_queue *queue, int64_t deadline_ms);
/* Waits for that flush, warns of what was lost, and frees the queue. */
void record_queue_close(struct record_queue *queue);
