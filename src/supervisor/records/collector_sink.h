/* An `otlp` target. The supervisor has no TLS and reads nothing from the network, so each line goes
 * to an exporter: a confined process of the gateway program, which serves this collector alone. */
#pragma once

#include "config/config.h"
#include "supervisor/records/sink.h"

/* `secret` is the value for its header, or NULL. Contacts nobody yet. The exporter ends when the
 * calling thread does. */
int collector_sink_open(const struct telemetry_target *target, const char *secret,
                        struct sink **ret, struct error *err) MUST_CHECK;
