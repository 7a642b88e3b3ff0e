/* Carries bytes both ways between two streams, unread. */
#pragma once

#include "gateway/proxy/stream.h"

enum {
    TCP_IDLE_TIMEOUT_MS = 24 * 3600 * 1000,
    PUMP_REVIEW_INTERVAL_MS = 1000,
};

struct pump {
    struct stream *client, *server;
    int idle_timeout_ms;
    /* Optional. It is asked after bytes were read and before they are written, and at each interval
     * of silence. */
    bool (*may_pass)(void *context);
    void *context;
    int64_t bytes_sent, bytes_received; /* by the client */
};

/* Starts with the streams' unconsumed input, and runs until both directions have ended; each can
 * end alone. After a failure both streams are broken off: -ETIMEDOUT if they were idle for too
 * long, -EPERM if `may_pass` said no, or a peer's own error. */
int pump_run(struct pump *pump);

/* Call it before the first thread starts. */
void pump_prepare(void);
/* From now on, a pump fails with -ECANCELED where it would wait. */
void pump_stop_all(void);
