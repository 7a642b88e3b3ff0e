/* Finds Box's decisions in one line of a file target. No I/O. */
#pragma once

#include "lib/base/slice.h"
#include "supervisor/records/keys.h"

/* A string that the record lacks is "". All hold the workload's text, and none is escaped. */
struct logged_decision {
    int64_t time_ns;
    const char *run_id;
    uint64_t sequence; /* of its record; 0 if it has none */
    bool is_permit;
    bool is_unenforced; /* a denial that went ahead */
    const char *action, *category, *resource, *cause, *reason, *rule;
    const char *operation;      /* fs:* */
    const char *program;        /* shell:* */
    const char *first_argument; /* shell:*; NULL if there is none */
    size_t argument_count;      /* each of the others follows the NUL of the one before */
    const char *host, *port, *http_method; /* through the gateway */
    const char *mcp_method;
};

/* The decision lasts until the handler returns. A record that lists paths gives one for each. */
typedef void decision_handler(void *context, const struct logged_decision *decision);

/* Returns false, having handled nothing, if the line is torn or not JSON. Passes over the
 * workload's own telemetry and, unless `box_name` is NULL, the records of other boxes. */
bool line_read_decisions(struct slice line, const char *box_name, decision_handler *handle,
                         void *context);

enum {
    LINE_HEAD_BYTES = 1024
};

/* Whether a line that starts with `head` holds that box's own records, and if so of which run. */
bool line_read_run_id(struct slice head, const char *box_name, char ret[static RUN_ID_DIGITS + 1]);
