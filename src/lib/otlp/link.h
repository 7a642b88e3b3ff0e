/* The messages (see lib/wire/message.h) between the supervisor and the gateway program, which as
 * the receiver sends it lines of OTLP/JSON, and as an exporter is sent them. Each LINK_LINE is
 * answered before the next. */
#pragma once

#include "lib/base/error.h"
#include "lib/otlp/signal.h"
#include "lib/wire/message.h"

enum link_message {
    LINK_ORIGIN = 1, /* first, to the receiver: box name, run id */
    LINK_COLLECTOR,  /* first, to an exporter: see below */
    LINK_LINE,       /* signal, text */
    LINK_OUTCOME,    /* why the line was lost, or ""; then a struct shortfall */
};

/* LINK_COLLECTOR holds the supervisor's process id, whether to use TLS, the host, the port, the
 * Host header, the base path, and the secret's header and value, which may both be "". It carries
 * a second link, for the workload's lines. */

#define LINK_LINE_BYTES_MAX (OTLP_LINE_BYTES_MAX + KIB)
#define LINK_SMALL_BYTES_MAX (128 * KIB)

/* The gateway program's argument for being an exporter, with the link as its standard input. */
#define LINK_EXPORTER_FLAG "--export"

struct export_line {
    enum otlp_signal signal;
    struct slice text; /* one export request, ending in a line feed */
};

enum resend {
    RESEND_NEVER = 0,
    RESEND_WHILE_RUNNING, /* nobody is there, so an exit does not wait for it */
    RESEND_WHEN_DUE,
};

/* More about a line that was not delivered. Zeroed, all of it is lost for good. */
struct shortfall {
    uint64_t rejected_count; /* of its items, if the others were taken */
    enum resend resend;
    int64_t wait_ms; /* the least that the collector asks for */
};

/* Sends a line and waits for its outcome. `shortfall` may be NULL. */
int link_send_line(int socket, const struct export_line *line, struct shortfall *shortfall,
                   struct error *err) MUST_CHECK;
/* The line lives in `message`. Its text is not checked. */
int link_receive_line(int socket, struct message *message, struct export_line *ret) MUST_CHECK;
int link_send_outcome(int socket, const char *failure, struct shortfall shortfall) MUST_CHECK;
