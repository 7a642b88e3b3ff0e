/* Where a record sits in a trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trace_position {
    uint8_t trace_id[16];
    uint8_t span_id[8];
    uint8_t parent_id[8];
    bool has_parent;
    bool parent_is_remote;
    uint8_t flags;
};

/* Makes ids that look random and never repeat, with no system call and no lock. */
struct trace_ids {
    _Atomic uint64_t counter;
    uint64_t keys[3];
};

void trace_ids_init(struct trace_ids *ids);

/* A new span under a W3C `traceparent`, or the root of a new trace if that is NULL or invalid. */
struct trace_position trace_join(struct trace_ids *ids, const char *traceparent);
struct trace_position trace_child(struct trace_ids *ids, const struct trace_position *parent);
