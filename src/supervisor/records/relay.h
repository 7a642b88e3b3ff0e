/* Takes the workload's telemetry from the gateway's receiver, on a thread of its own. */
#pragma once

#include "lib/otlp/link.h"
#include "lib/otlp/origin.h"

struct relay;

typedef void relay_handler(void *context, const struct export_line *line);

/* Returns the receiver's end of the link. The receiver, which is confined, has parsed and rewritten
 * each line; here it is only bytes. `handle` is given those that hold exactly one line. */
int relay_start(const struct otlp_origin *origin, relay_handler *handle, void *context,
                struct relay **ret) MUST_CHECK;
/* Accepts NULL. */
void relay_stop(struct relay *relay);
