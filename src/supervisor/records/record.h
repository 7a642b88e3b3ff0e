/* One of Box's own records, and its two spellings in OTLP/JSON: a log record and a span. */
#pragma once

#include "lib/base/buffer.h"
#include "supervisor/records/trace.h"

/* Room for every attribute at its longest, with every byte escaped. */
#define RECORD_BYTES_MAX (8 * MIB)

enum record_kind {
    RECORD_KIND_DENIAL,
    RECORD_KIND_PERMIT,
    RECORD_KIND_CONTROL,
};

struct record {
    enum record_kind kind;
    const char *name; /* the action, or the control operation */
    bool failed;      /* a fault in evaluation, or a refused control operation; not a denial */
    bool concerns_a_file;
    int64_t time_ns;
    struct trace_position trace;
    struct buffer attributes; /* see attributes.h */
};

/* A record of this moment. The caller frees its attributes. */
struct record record_begin(struct trace_position trace);

const char *record_scope(enum record_kind kind);
bool record_has_span(const struct record *record);
/* A `sequence` of 0 is left out. */
void record_write_log(const struct record *record, uint64_t sequence, struct buffer *out);
void record_write_span(const struct record *record, uint64_t sequence, struct buffer *out);
