/* Takes the workload's telemetry from the gateway's receiver, on a thread of its own. */
#pragma once

#include "lib/otlp/link.h"
#include "lib/otlp/origin.h"

struct relay;

typedef void relay_handler(void *context, const struct export_line *line);

/* Returns the receiver's end of the link. `handle` is given only lines that pass the check below.
 */
int relay_start(const struct otlp_origin *origin, relay_handler *handle, void *context,
                struct relay **ret) MUST_CHECK;
/* Accepts NULL. */
void relay_stop(struct relay *relay);

/* Whether the text is one line of UTF-8, holding a JSON object whose only key is its signal's. */
bool relay_line_is_well_formed(const struct export_line *line);
