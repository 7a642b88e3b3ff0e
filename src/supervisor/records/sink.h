/* Where a target's lines go: a file or a collector. */
#pragma once

#include "lib/otlp/link.h"

struct sink;

struct sink_type {
    size_t batch_bytes; /* a line is sent once it is this long, */
    int batch_delay_ms; /* or this old */
    size_t backlog_bytes_max;
    /* With the backlog full, a recorder waits for a local sink; a remote one loses the line. */
    bool is_local;

    /* May block. A relayed line is the workload's. A local sink gets one call at a time; a remote
     * one may get a relayed line and one of Box's at once. */
    int (*deliver)(struct sink *sink, const struct export_line *line, bool is_relayed,
                   struct shortfall *shortfall, struct error *err);
    void (*settle)(struct sink *sink); /* after a quiet second, even beside a delivery; optional */
    /* A remote sink's: makes a delivery in progress, and every later one, fail at once. */
    void (*interrupt)(struct sink *sink);
    void (*free)(struct sink *sink);
};

struct sink {
    const struct sink_type *type;
};
