/* The three kinds of OTLP export request. */
#pragma once

#include "lib/base/macros.h"

enum otlp_signal {
    OTLP_LOGS,
    OTLP_TRACES,
    OTLP_METRICS,
};

enum {
    OTLP_SIGNAL_COUNT = OTLP_METRICS + 1
};

/* The most that a workload may send at once, and what that may grow to as a line of JSON. */
#define OTLP_PAYLOAD_BYTES_MAX (4 * MIB)
#define OTLP_LINE_BYTES_MAX (32 * MIB)

struct otlp_names {
    const char *path; /* in OTLP/HTTP */
    /* The keys of the three nested lists in OTLP/JSON. */
    const char *resources;
    const char *scopes;
    const char *items;
};

static inline const struct otlp_names *otlp_names(enum otlp_signal signal)
{
    static const struct otlp_names names[] = {
        [OTLP_LOGS] = { "/v1/logs", "resourceLogs", "scopeLogs", "logRecords" },
        [OTLP_TRACES] = { "/v1/traces", "resourceSpans", "scopeSpans", "spans" },
        [OTLP_METRICS] = { "/v1/metrics", "resourceMetrics", "scopeMetrics", "metrics" },
    };
    return &names[signal];
}
